//! Tensors through Triton's system shared memory: gRPC carries only where they lie.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use seggate_vision::error::{Code, Result};
use seggate_vision::tensor::{DataType, TensorSpec};

use super::channel::Channel;
use super::convert;
use super::region::{self, Region};
use crate::backend::interface::{Call, Reply, RequestedOutput};
use crate::tasks::blocking;
use crate::wire::inference::{self as wire, parameter};

/// How often orphans are looked for, and how long the wire is used after shared memory has failed.
const PAUSE: Duration = Duration::from_secs(5);
const ALIGNMENT: usize = 64;
/// Each output's slot starts with this before a call, so that a backend which writes nothing cannot pass off what an
/// earlier call has left there. As FP32 or FP16 these bytes are NaNs of a kind that no arithmetic gives.
const UNWRITTEN: [u8; 8] = [0xA5, 0x7D, 0xA5, 0x7F, 0xA5, 0x7D, 0xA5, 0xFF];

#[derive(Default)]
pub struct SharedMemory {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The regions that are registered, and in no call. There are never more than calls were in flight at once.
    idle: Vec<Region>,
    swept: Option<Instant>,
    failed: Option<Instant>,
    /// Whether Triton has been seen to share this `/dev/shm`. Until then, a missing file does not mean an orphaned region.
    is_local: bool,
}

/// Where one tensor lies in a region, in bytes.
#[derive(Clone, Copy)]
struct Slot {
    offset: usize,
    length: usize,
}

impl SharedMemory {
    /// Gives `None` if the call must go over the wire instead.
    pub async fn infer(&self, channel: &Channel, call: &Call) -> Option<Result<Reply>> {
        let lengths = call.inputs.iter().map(|input| Some(input.bytes().len()));
        let mut slots = Vec::new();
        let mut size = 0usize;
        for length in lengths.chain(call.outputs.iter().map(|output| output.byte_size)) {
            slots.push(Slot { offset: size, length: length? });
            size = size.checked_add(length?)?.checked_next_multiple_of(ALIGNMENT)?;
        }
        let can_be_marked = |output: &RequestedOutput| output.byte_size.is_some_and(|bytes| bytes >= size_of::<f32>());
        if call.outputs.is_empty()
            || !call.outputs.iter().all(can_be_marked)
            || self.state.lock().failed.is_some_and(|at| at.elapsed() < PAUSE)
        {
            return None;
        }
        let idle = self.state.lock().idle.pop().filter(|region| region.size >= size);
        let region = match idle {
            Some(region) => region,
            None => self.register(channel, size).await?,
        };
        match Self::exchange(channel, region, &slots, call).await {
            Ok((region, reply)) => {
                self.state.lock().idle.push(region);
                Some(Ok(reply))
            }
            // Triton has restarted, and has forgotten all registered regions.
            Err(error) if error.message.contains("shared memory") => {
                self.state.lock().idle.clear();
                None
            }
            Err(error) => Some(Err(error)),
        }
    }

    async fn register(&self, channel: &Channel, size: usize) -> Option<Region> {
        let register = async {
            let region = blocking(move || Region::create(size)).await??;
            let message =
                wire::Region { name: region.name.clone(), key: format!("/{}", region.name), byte_size: size as u64 };
            let registered = channel.client().system_shared_memory_register(channel.request(message)).await;
            registered.map(|_| region).map_err(|status| anyhow::Error::msg(status.message().to_owned()))
        };
        let registered = register.await;
        let failed_before = std::mem::replace(&mut self.state.lock().failed, registered.is_err().then(Instant::now));
        if let (Err(why), None) = (&registered, failed_before) {
            tracing::warn!("no shared memory with the backend at {}, so tensors go over gRPC: {why}", channel.peer);
        }
        self.state.lock().is_local |= registered.is_ok();
        registered.ok()
    }

    /// The region comes back only with a reply: after anything else, Triton might still write to it.
    async fn exchange(channel: &Channel, mut region: Region, slots: &[Slot], call: &Call) -> Result<(Region, Reply)> {
        let broken = |why: std::io::Error| Code::Internal.because(format!("shared memory failed: {why}"));
        let (input_slots, output_slots) = slots.split_at(call.inputs.len());
        let mut message = convert::request(call);
        for ((input, bytes), &slot) in message.inputs.iter_mut().zip(message.raw_inputs.drain(..)).zip(input_slots) {
            region.write(slot.offset, &bytes).map_err(broken)?;
            input.parameters = place(&region, slot);
        }
        for (output, &slot) in message.outputs.iter_mut().zip(output_slots) {
            region.write(slot.offset, &UNWRITTEN).map_err(broken)?;
            output.parameters = place(&region, slot);
        }

        let mut reply = channel.infer(message, call).await?;
        let mut unread: HashMap<&str, &Slot> =
            call.outputs.iter().map(|wanted| wanted.name.as_str()).zip(output_slots).collect();
        let read = |output: &wire::Tensor| {
            // Each slot is read once, however often the reply lists its output.
            let slot = unread.remove(output.name.as_str());
            // A model with free sides fills only a part of its slot when its input is small.
            let sent = TensorSpec::new(&output.name, DataType::named(&output.datatype), &output.shape);
            let length = RequestedOutput::from(&sent).byte_size.unwrap_or(usize::MAX);
            slot.map_or(Ok(bytes::Bytes::new()), |slot| region.read(slot.offset, slot.length.min(length)))
        };
        reply.raw_outputs = reply.outputs.iter().map(read).collect::<Result<_, _>>().map_err(broken)?;
        let reply = convert::reply(reply, &call.outputs)?;
        if let Some(output) = reply.outputs.iter().find(|output| is_unwritten(output.bytes())) {
            let why = format!("the backend has listed the output {:?}, but has not written it", output.name());
            return Err(Code::BadBackendReply.because(why));
        }
        Ok((region, reply))
    }

    /// Frees what has been dropped here, or left by a gateway that crashed. It does nothing if it has just run.
    pub async fn sweep(&self, channel: &Channel) {
        if !self.state.lock().is_local {
            return;
        }
        if self.state.lock().swept.is_some_and(|at| at.elapsed() < PAUSE) {
            return;
        }
        self.state.lock().swept = Some(Instant::now());
        region::remove_orphans();
        let Ok(status) = channel.client().system_shared_memory_status(channel.request(wire::Region::default())).await
        else {
            return;
        };
        for name in status.into_inner().regions.into_keys().filter(|name| region::is_orphan(name)) {
            // Triton refuses this for a region that is still in use, and the next sweep tries again.
            let region = wire::Region { name, ..wire::Region::default() };
            _ = channel.client().system_shared_memory_unregister(channel.request(region)).await;
        }
    }

    pub async fn release(&self, channel: &Channel) {
        self.state.lock().idle.clear();
        self.state.lock().swept = None;
        self.sweep(channel).await;
    }
}

fn is_unwritten(output: &[u8]) -> bool {
    !output.is_empty() && output.iter().zip(UNWRITTEN).all(|(&found, mark)| found == mark)
}

fn place(region: &Region, Slot { offset, length }: Slot) -> HashMap<String, wire::Parameter> {
    let values = [
        ("shared_memory_region", parameter::Value::Text(region.name.clone())),
        ("shared_memory_offset", parameter::Value::Signed(offset as i64)),
        ("shared_memory_byte_size", parameter::Value::Signed(length as i64)),
    ];
    values.map(|(name, value)| (name.to_owned(), wire::Parameter { value: Some(value) })).into()
}
