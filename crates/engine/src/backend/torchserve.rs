//! One TorchServe, through `/predictions`.
//!
//! A model whose tensors the gateway reads runs under the handler in deploy/torchserve, whose bodies are the Open Inference
//! Protocol's after the JSON's length as a `u32`. Any other model takes one body and gives one.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, StatusCode};
use seggate_vision::error::{Code, Result};
use seggate_vision::tensor::{DataType, Tensor, TensorSpec};
use tokio::time::Instant;

use super::connection::{Answer, Http, Peer, Purpose};
use super::interface::{Backend, Call, Description, MAX_REPLY_BYTES, ModelId, Reply};
use super::message::{self, Body};

const OCTETS: &str = "application/octet-stream";
/// A description waits in the queue of inferences and is counted as one, so it is asked for rarely.
const DESCRIPTION_LIFE: Duration = Duration::from_secs(10);
/// TorchServe's own limit for a worker.
const DESCRIPTION_TIMEOUT: Duration = Duration::from_secs(120);

pub struct TorchServe {
    http: Http,
    descriptions: Mutex<HashMap<ModelId, DescriptionRequest>>,
}

#[derive(Clone)]
struct DescriptionRequest {
    asked: Instant,
    answer: Shared<BoxFuture<'static, Result<Description>>>,
    /// The last description, which is used while a new `answer` is being fetched.
    earlier: Option<Description>,
}

impl TorchServe {
    pub fn new(peer: Peer) -> anyhow::Result<Self> {
        Ok(Self { http: Http::new(peer)?, descriptions: Mutex::default() })
    }

    async fn ask_handler(&self, model: &ModelId) -> Result<Description> {
        let ask = |earlier| {
            let http = self.http.clone();
            let model = model.clone();
            let answer = async move {
                let call = Call::new(model, "describe", Instant::now() + DESCRIPTION_TIMEOUT);
                message::read_description(&exchange(&http, &call).await?).map_err(|why| http.peer.bad_reply(why))
            };
            DescriptionRequest { asked: Instant::now(), answer: answer.boxed().shared(), earlier }
        };
        let DescriptionRequest { answer, earlier, .. } = {
            let mut all = self.descriptions.lock();
            let known = all.entry(model.clone()).or_insert_with(|| ask(None));
            match known.answer.peek().cloned() {
                Some(Ok(old)) if known.asked.elapsed() > DESCRIPTION_LIFE => *known = ask(Some(old)),
                Some(Err(_)) => *known = ask(None),
                _ => {}
            }
            known.clone()
        };
        let busy = |_| earlier.ok_or_else(|| self.http.peer.refusal(model, 503, "no worker has answered yet"));
        tokio::time::timeout(self.http.peer.connection.timeout / 3, answer).await.unwrap_or_else(busy)
    }

    async fn ping(&self, model: &ModelId) -> Result<Description> {
        // The health route covers all models, so anything short of "Unhealthy" may include this one.
        let answer = self.http.send(self.http.request(Method::GET, &["ping"])).await?;
        if String::from_utf8_lossy(&answer.body).contains("Unhealthy") {
            return Err(self.http.peer.not_ready(model));
        }
        let text = |name| vec![TensorSpec::new(name, DataType::Bytes, &[1])];
        Ok(Description {
            platform: "torchserve".into(),
            inputs: text("input"),
            outputs: text("output"),
            ..Description::default()
        })
    }

    async fn infer_plain(&self, call: &Call) -> Result<Reply> {
        let (input, body) = match &call.inputs[..] {
            [input] if input.strings().count() == 1 => (input, input.bytes().slice(4..)),
            _ => return Err(Code::ModelRefused.because("a model on TorchServe takes one BYTES input of shape [1]")),
        };
        let media_type = input.parameters.get("media_type").and_then(|name| name.as_str()).unwrap_or(OCTETS);
        if reqwest::header::HeaderValue::from_str(media_type).is_err() {
            return Err(Code::ModelRefused.because("media_type must be like application/json"));
        }
        let request = self.http.post(&path(&self.http, &call.model)?, media_type, vec![body], call);
        let answer = fetch(&self.http, &call.model, request, call.max_reply_bytes).await?;
        let name = call.outputs.first().map_or("output", |wanted| &wanted.name);
        let outputs = vec![Tensor::from_strings(name, vec![1], [answer.body])?];
        Ok(Reply { version: call.model.version.clone().unwrap_or_default(), outputs, ..Reply::default() })
    }
}

#[async_trait::async_trait]
impl Backend for TorchServe {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        // This checks the token, the name and the version without troubling a worker.
        let request = self.http.request(Method::OPTIONS, &path(&self.http, model)?);
        let exists = fetch(&self.http, model, request, MAX_REPLY_BYTES).await;
        exists.inspect_err(|_| _ = self.descriptions.lock().remove(model))?;
        match self.http.peer.connection.purpose {
            Purpose::Tensors => self.ask_handler(model).await,
            Purpose::Passthrough => self.ping(model).await,
        }
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        if self.http.peer.connection.purpose == Purpose::Passthrough {
            return self.infer_plain(&call).await;
        }
        let body = exchange(&self.http, &call).await.inspect_err(|error| {
            // The archive may have been replaced. A full queue is no sign of that.
            if error.code != Code::BackendUnavailable {
                self.descriptions.lock().remove(&call.model);
            }
        })?;
        message::read_reply(&body).map_err(|why| self.http.peer.bad_reply(why))
    }
}

fn path<'a>(http: &Http, model: &'a ModelId) -> Result<Vec<&'a str>> {
    Ok(["predictions", &model.name].into_iter().chain(http.version(model)?).collect())
}

/// One call to seggate's handler.
async fn exchange(http: &Http, call: &Call) -> Result<Body> {
    let body = message::write_call(call, true)?;
    let length = Bytes::copy_from_slice(&(body.json.len() as u32).to_le_bytes());
    let request = http.post(&path(http, &call.model)?, OCTETS, [vec![length], body.pieces()].concat(), call);
    let mut bytes = fetch(http, &call.model, request, call.max_reply_bytes).await?.body;
    let length = bytes.first_chunk().map(|&length| 4 + u32::from_le_bytes(length) as usize);
    let length = length.filter(|&length| length <= bytes.len());
    let length = length.ok_or_else(|| http.peer.bad_reply("the model needs the handler in deploy/torchserve"))?;
    Ok(Body { json: bytes.split_to(length).slice(4..), raw: vec![bytes] })
}

/// As [`Http::fetch`], with the statuses that TorchServe uses in its own way.
async fn fetch(http: &Http, model: &ModelId, request: RequestBuilder, limit: usize) -> Result<Answer> {
    let answer = http.send_within(request, limit).await?;
    if answer.status.is_success() {
        return Ok(answer);
    }
    let said = answer.message();
    let is_ours = http.peer.connection.purpose == Purpose::Tensors;
    Err(match answer.status {
        StatusCode::BAD_REQUEST if said.contains("Token") => http.peer.refusal(model, 401, &said),
        StatusCode::PAYLOAD_TOO_LARGE => http.peer.refusal(model, 413, "raise max_request_size in config.properties"),
        // The handler raised an exception, so a retry would fail too.
        StatusCode::SERVICE_UNAVAILABLE if is_ours && said.contains("Prediction failed") => {
            http.peer.refusal(model, 500, &format!("{said}; does it run under the handler in deploy/torchserve?"))
        }
        status => http.peer.refusal(model, status.as_u16(), &said),
    })
}
