//! One server that speaks the Open Inference Protocol over gRPC.

mod channel;
mod convert;
mod region;
mod shared_memory;

use std::sync::atomic::{AtomicBool, Ordering};

use seggate_vision::error::{Code, Error, Result};
use tonic::Status;

use self::channel::Channel;
use self::shared_memory::SharedMemory;
use super::connection::{Peer, Product};
use super::interface::{Backend, Call, Description, ModelId, Reply, TritonDocument};
use super::versions;
use crate::wire::inference as wire;

pub struct Grpc {
    channel: Channel,
    shared_memory: Option<SharedMemory>,
    is_silent_while_busy: AtomicBool,
}

impl Grpc {
    pub fn new(peer: Peer) -> anyhow::Result<Self> {
        let shared_memory = peer.connection.shared_memory.then(SharedMemory::default);
        Ok(Self { channel: Channel::new(peer)?, shared_memory, is_silent_while_busy: false.into() })
    }

    /// A server that does not say what it is keeps what was known about it.
    async fn identify(&self) {
        if let Ok(reply) = self.channel.client().server_metadata(self.channel.request(wire::Nothing {})).await {
            let server = reply.get_ref();
            let product = Product { name: &server.name, version: &server.version };
            self.is_silent_while_busy.store(product.is_silent_while_busy(), Ordering::Relaxed);
        }
    }

    /// Adds the names that would have worked to a "not found", if the server will list them.
    async fn list_models_in(&self, mut error: Error) -> Error {
        if error.code == Code::ModelNotFound
            && let Ok(index) = self
                .channel
                .client()
                .repository_index(self.channel.request(wire::IndexRequest { ready_only: true }))
                .await
        {
            let models =
                index.get_ref().models.iter().map(|model| format!("{} (version {})", model.name, model.version));
            error.message += &format!("; it serves: {}", models.take(20).collect::<Vec<_>>().join(", "));
        }
        error
    }
}

#[async_trait::async_trait]
impl Backend for Grpc {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        let mut client = self.channel.client();
        let explain = |status| self.channel.explain(model, status);
        let metadata = match client.model_metadata(self.channel.about(model)).await {
            Ok(reply) => reply.into_inner(),
            Err(status) => return Err(self.list_models_in(explain(status)).await),
        };
        if !client.model_ready(self.channel.about(model)).await.map_err(explain)?.get_ref().ready {
            return Err(self.channel.peer.not_ready(model));
        }
        let config = match client.model_config(self.channel.about(model)).await {
            Ok(reply) => reply.into_inner().config,
            // Only Triton has this call. After any other failure, the class names are unknown and not absent.
            Err(status) if status.code() == tonic::Code::Unimplemented => None,
            Err(status) => return Err(explain(status)),
        };
        if config.is_none() {
            self.identify().await;
        }
        if let Some(shared_memory) = &self.shared_memory {
            shared_memory.sweep(&self.channel).await;
        }
        let parameter = |key: &str| Some(config.as_ref()?.parameters.get(key)?.string_value.clone());
        Ok(Description {
            metadata: versions::metadata(model, &metadata.versions, parameter),
            versions: metadata.versions,
            platform: metadata.platform,
            inputs: metadata.inputs.iter().map(convert::spec).collect(),
            outputs: metadata.outputs.iter().map(convert::spec).collect(),
            ..Description::default()
        })
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        if let Some(shared_memory) = &self.shared_memory
            && let Some(reply) = shared_memory.infer(&self.channel, &call).await
        {
            return reply;
        }
        convert::reply(self.channel.infer(convert::request(&call), &call).await?, &call.outputs)
    }

    async fn triton_json(&self, model: &ModelId, document: TritonDocument) -> Result<serde_json::Value> {
        let mut client = self.channel.client();
        let request = self.channel.about(model);
        let explain = |status: Status| match status.code() {
            tonic::Code::Unimplemented => document.missing(model),
            _ => self.channel.explain(model, status),
        };
        match document {
            TritonDocument::Config => {
                let config = client.model_config(request).await.map_err(explain)?.into_inner().config;
                convert::json("inference.Config", &config.unwrap_or_default())
            }
            TritonDocument::Stats => {
                let statistics = client.model_statistics(request).await.map_err(explain)?;
                convert::json("inference.StatisticsReply", statistics.get_ref())
            }
        }
    }

    fn is_silent_while_busy(&self) -> bool {
        self.is_silent_while_busy.load(Ordering::Relaxed)
    }

    async fn close(&self) {
        if let Some(shared_memory) = &self.shared_memory {
            shared_memory.release(&self.channel).await;
        }
    }

    fn reconnect(&self) {
        self.channel.reconnect();
    }
}
