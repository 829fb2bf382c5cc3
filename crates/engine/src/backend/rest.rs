//! One server that speaks the Open Inference Protocol over HTTP.

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::{Method, StatusCode};
use seggate_vision::error::{Code, Result};
use serde_json::Value;

use super::connection::{Http, Peer, Product};
use super::interface::{Backend, Call, Description, ModelId, Reply, TritonDocument};
use super::message::{self, Body, JSON_LENGTH};
use super::versions;
use crate::tasks::blocking;

pub struct Rest {
    http: Http,
    /// Whether the server takes raw tensors, as last heard.
    binary: AtomicBool,
    is_silent_while_busy: AtomicBool,
}

impl Rest {
    pub fn new(peer: Peer) -> anyhow::Result<Self> {
        Ok(Self { http: Http::new(peer)?, binary: false.into(), is_silent_while_busy: false.into() })
    }

    fn path<'a>(&self, model: &'a ModelId, action: Option<&'a str>) -> Result<Vec<&'a str>> {
        let version = self.http.version(model)?.map(|version| ["versions", version]);
        Ok(["v2", "models", &model.name].into_iter().chain(version.into_iter().flatten()).chain(action).collect())
    }

    fn get(&self, model: &ModelId, action: Option<&str>) -> Result<reqwest::RequestBuilder> {
        Ok(self.http.request(Method::GET, &self.path(model, action)?))
    }

    /// The server's name and extensions. Only one that lacks the route has none: after any other failure, nothing is
    /// known about them.
    async fn server_metadata(&self, model: &ModelId) -> Result<Value> {
        let answer = self.http.send(self.http.request(Method::GET, &["v2"])).await?;
        if matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED)
        {
            return Ok(Value::Null);
        }
        let answer = self.http.successful(model, answer)?;
        Ok(serde_json::from_slice(&answer.body).unwrap_or_default())
    }
}

#[async_trait::async_trait]
impl Backend for Rest {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        let json = self.http.fetch(model, self.get(model, None)?).await?.body;
        let description = message::read_description(&Body { json, raw: Vec::new() });
        let mut description = description.map_err(|why| self.http.peer.bad_reply(why))?;

        // KServe reports a model that is not ready in the body of a 200.
        let ready = self.http.send(self.get(model, Some("ready"))?).await?;
        let says_no = serde_json::from_slice::<Value>(&ready.body).is_ok_and(|json| json["ready"] == false);
        if !ready.status.is_success() || says_no {
            return Err(self.http.peer.not_ready(model));
        }

        let server = self.server_metadata(model).await?;
        let text = |key: &str| server[key].as_str().unwrap_or_default();
        let product = Product { name: text("name"), version: text("version") };
        let has = |name: &str| server["extensions"].as_array().is_some_and(|listed| listed.contains(&name.into()));
        self.binary.store(has("binary_tensor_data") || product.takes_unlisted_raw_tensors(), Ordering::Relaxed);
        self.is_silent_while_busy.store(product.is_silent_while_busy(), Ordering::Relaxed);
        if has("model_configuration") {
            let config = self.triton_json(model, TritonDocument::Config).await?;
            let parameter = |key: &str| config["parameters"][key]["string_value"].as_str().map(str::to_owned);
            description.metadata = versions::metadata(model, &description.versions, parameter);
        }
        Ok(description)
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        // Writing and parsing millions of numbers as JSON is slow, so both leave the async threads.
        let binary = self.binary.load(Ordering::Relaxed);
        let copy = call.clone();
        let body = blocking(move || message::write_call(&copy, binary)).await??;
        let path = self.path(&call.model, Some("infer"))?;
        let json_length = body.json.len();
        let request = if binary {
            self.http.post(&path, "application/octet-stream", body.pieces(), &call).header(JSON_LENGTH, json_length)
        } else {
            self.http.post(&path, "application/json", body.pieces(), &call)
        };
        let answer = self.http.successful(&call.model, self.http.send_within(request, call.max_reply_bytes).await?)?;
        let read = move || {
            let json_length = answer.headers.get(JSON_LENGTH).map(|length| length.as_bytes());
            message::read_reply(&Body::split(answer.body, json_length)?)
        };
        blocking(read).await?.map_err(|why| self.http.peer.bad_reply(why))
    }

    fn is_silent_while_busy(&self) -> bool {
        self.is_silent_while_busy.load(Ordering::Relaxed)
    }

    async fn triton_json(&self, model: &ModelId, document: TritonDocument) -> Result<Value> {
        match self.http.fetch(model, self.get(model, Some(&document.to_string()))?).await {
            Ok(answer) => serde_json::from_slice(&answer.body).map_err(|why| self.http.peer.bad_reply(why)),
            // The server has the model, but lacks this route.
            Err(error) if error.code == Code::ModelNotFound => {
                self.http.fetch(model, self.get(model, None)?).await.and(Err(document.missing(model)))
            }
            Err(error) => Err(error),
        }
    }
}
