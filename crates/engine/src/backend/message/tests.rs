use super::*;

const TYPES: [&str; 14] = [
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "BF16", "FP32", "FP64",
    "BYTES",
];

fn random_tensor(rng: &mut fastrand::Rng, name: &str) -> Tensor {
    let data_type = DataType::named(TYPES[rng.usize(..TYPES.len())]);
    let shape: Vec<usize> = (0..rng.usize(..4)).map(|_| rng.usize(..4)).collect();
    let count: usize = shape.iter().product();
    let Some(width) = data_type.width() else {
        let strings = (0..count).map(|_| (0..rng.usize(..4)).map(|_| rng.char(..)).collect::<String>());
        return Tensor::from_strings(name, shape, strings).unwrap();
    };
    // Floats are kept finite, which is all that JSON has, and doubles short, which is all that it reads exactly.
    let byte = |index: usize| match data_type {
        DataType::Bool => rng.u8(..2),
        DataType::Fp64 => {
            if index % 8 == 7 {
                0x40
            } else {
                0
            }
        }
        DataType::Fp16 | DataType::Bf16 | DataType::Fp32 => rng.u8(..) & 0xbf,
        _ => rng.u8(..),
    };
    let bytes: Vec<u8> = (0..count * width).map(byte).collect();
    Tensor::new(name, data_type, shape, bytes.into()).unwrap()
}

/// As it arrives: in one piece, with its header.
fn sent(body: Body) -> (Vec<u8>, String) {
    let length = body.json.len().to_string();
    (body.pieces().concat(), length)
}

fn random_reply(rng: &mut fastrand::Rng) -> (Reply, Body) {
    let reply = Reply { outputs: ["a", "b", "c"].map(|name| random_tensor(rng, name)).into(), ..Reply::default() };
    let raw = RawOutputs { all: rng.bool(), by_name: [("b".into(), rng.bool())].into() };
    let body = write_reply("m", None, &reply, &raw).unwrap();
    (reply, body)
}

#[test]
fn any_tensors_come_back_whole_as_json_or_raw() {
    let mut rng = fastrand::Rng::with_seed(23);
    for _ in 0..2000 {
        let (reply, body) = random_reply(&mut rng);
        let (bytes, length) = sent(body);
        let read = read_reply(&Body::split(bytes.into(), Some(length.as_bytes())).unwrap()).unwrap();
        let contents = |reply: &Reply| reply.outputs.iter().map(|t| (t.spec(), t.bytes().clone())).collect::<Vec<_>>();
        assert_eq!(contents(&read), contents(&reply));
    }
}

#[test]
fn any_damage_gives_tensors_or_an_error() {
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(24), 0);
    for _ in 0..5000 {
        let (mut bytes, length) = sent(random_reply(&mut rng).1);
        let at = rng.usize(..bytes.len());
        if rng.bool() {
            bytes[at] = b"-9[]\"e."[rng.usize(..7)]
        } else {
            bytes.truncate(at)
        }
        let read = Body::split(bytes.into(), Some(length.as_bytes())).and_then(|body| read_reply(&body));
        refused += usize::from(read.is_err());
    }
    assert!((3000..5000).contains(&refused), "{refused}");
}

#[test]
fn data_may_be_nested_and_must_fit_its_type() {
    let read = |datatype: &str, data: &str| {
        let json =
            format!(r#"{{"inputs": [{{"name": "x", "shape": [2, 1], "datatype": "{datatype}", "data": {data}}}]}}"#);
        read_request(&Body::split(json.into(), None)?).map(|request| request.inputs[0].bytes()[4..].to_vec())
    };
    assert_eq!(read("FP32", "[[1], [2.5]]"), Ok(2.5f32.to_le_bytes().into()));
    assert_eq!(read("INT32", "[1, -2]"), Ok((-2i32).to_le_bytes().into()));
    for (datatype, data) in [("UINT8", "[1, 256]"), ("INT32", "[1, 0.5]"), ("FP32", r#"[1, "2"]"#), ("FP32", "[1]")] {
        assert!(read(datatype, data).unwrap_err().contains("tensor \"x\""), "{data}");
    }
}
