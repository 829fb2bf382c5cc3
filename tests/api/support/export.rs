//! The demo model as another export of it would be: other metadata, another opset, a free batch axis.

use std::path::Path;

use prost::Message;
pub use seggate_engine::wire::onnx as wire;

use super::web::DEMO_ONNX;

pub struct Export(pub wire::Model);

impl Export {
    pub fn demo() -> Self {
        Self(wire::Model::decode(DEMO_ONNX).unwrap())
    }

    pub fn with_metadata(mut self, key: &str, value: &str) -> Self {
        self.0.metadata.retain(|entry| entry.key != key);
        self.0.metadata.push(wire::Entry { key: key.into(), value: value.into() });
        self
    }

    /// Only the declared shapes change, so it still runs one picture at a time.
    pub fn with_free_batch_axis(mut self) -> Self {
        let graph = self.graph();
        for value in graph.inputs.iter_mut().chain(&mut graph.outputs) {
            let shape = value.r#type.as_mut().unwrap().tensor.as_mut().unwrap().shape.as_mut().unwrap();
            shape.axes[0] = wire::value::Axis { length: None, symbol: Some("batch".into()) };
        }
        self
    }

    /// Nothing reads the node's result.
    pub fn with_node(mut self, node: &wire::NodeOutline) -> Self {
        self.graph().nodes.push(node.encode_to_vec().into());
        self
    }

    pub fn with_weights(mut self, name: &str, element_type: i32) -> Self {
        let weights = wire::Constant { name: name.into(), element_type, raw: vec![1].into(), ..Default::default() };
        self.graph().constants.push(weights.encode_to_vec().into());
        self
    }

    /// Gives the path of a new file in `folder`.
    pub fn save(&self, folder: &Path) -> String {
        let path = folder.join(format!("{}.onnx", uuid::Uuid::new_v4()));
        std::fs::write(&path, self.0.encode_to_vec()).unwrap();
        path.display().to_string()
    }

    fn graph(&mut self) -> &mut wire::Graph {
        self.0.graph.as_mut().unwrap()
    }
}

pub fn node(operator: &str, inputs: &[&str]) -> wire::NodeOutline {
    let inputs = inputs.iter().map(|&input| input.into()).collect();
    wire::NodeOutline { operator: operator.into(), inputs, attributes: Vec::new() }
}
