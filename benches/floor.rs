//! The work that any gateway must do, for compare.py to time one by one.
//!
//! Each line on standard input is `STEP COUNT PICTURE_FILE`, and is answered with an empty line when it is done.
//! The one argument is the gRPC port of a Triton on this host that serves yolov5n-seg as `replay`.

use std::hint::black_box;

use anyhow::Context;
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use image::codecs::png::{self, PngEncoder};
use seggate_engine::wire::inference as wire;
use tonic::transport::{Channel, Endpoint};
use wire::grpc_inference_service_client::GrpcInferenceServiceClient as Client;

const SIDE: u32 = 640;

fn decode(file: &[u8]) -> anyhow::Result<RgbImage> {
    Ok(image::load_from_memory(file)?.into_rgb8())
}

/// For a picture that is wider than it is high.
fn resize(picture: &RgbImage) -> anyhow::Result<Image<'static>> {
    let source = ImageRef::new(picture.width(), picture.height(), picture, PixelType::U8x3)?;
    let mut small = Image::new(SIDE, SIDE * picture.height() / picture.width(), PixelType::U8x3);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Interpolation(FilterType::Bilinear));
    Resizer::new().resize(&source, &mut small, &options)?;
    Ok(small)
}

/// For comparison: the floor has the gateway's own encoder, which is faster.
fn encode_by_library(picture: &RgbImage) -> anyhow::Result<Vec<u8>> {
    let mut file = Vec::new();
    picture.write_with_encoder(PngEncoder::new_with_quality(
        &mut file,
        png::CompressionType::Fast,
        png::FilterType::Up,
    ))?;
    Ok(file)
}

fn request(outputs: &[&str]) -> wire::InferRequest {
    let (name, datatype, shape) = ("images".into(), "FP32".into(), vec![1, 3, SIDE.into(), SIDE.into()]);
    wire::InferRequest {
        model_name: "replay".into(),
        inputs: vec![wire::Tensor { name, datatype, shape, ..Default::default() }],
        outputs: outputs.iter().map(|&name| wire::WantedOutput { name: name.into(), ..Default::default() }).collect(),
        raw_inputs: vec![vec![1; (4 * 3 * SIDE * SIDE) as usize].into()],
        ..Default::default()
    }
}

async fn connect(port: u16) -> anyhow::Result<Client<Channel>> {
    let endpoint = Endpoint::from_shared(format!("http://127.0.0.1:{port}"))?
        .initial_stream_window_size(32 << 20)
        .initial_connection_window_size(32 << 20)
        .max_frame_size(256 << 10);
    Ok(Client::new(endpoint.connect().await?).max_decoding_message_size(usize::MAX))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Some(port) = std::env::args().nth(1).and_then(|port| port.parse().ok()) else {
        println!("benches/compare.py runs this");
        return Ok(());
    };
    let mut client = connect(port).await?;
    let (both, boxes_only) = (request(&["output0", "output1"]), request(&["output0"]));
    let (mut loaded, mut file, mut picture) = (String::new(), Vec::new(), RgbImage::default());
    for line in std::io::stdin().lines() {
        let line = line?;
        let [step, count, path] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            anyhow::bail!("bad line: {line}")
        };
        if path != loaded {
            file = std::fs::read(path)?;
            (picture, loaded) = (decode(&file)?, path.into());
        }
        for _ in 0..count.parse()? {
            match step {
                "decode" => _ = black_box(decode(&file)?),
                "resize" => _ = black_box(resize(&picture)?),
                "encode" => {
                    _ = black_box(
                        seggate_vision::codec::photo_png::encode(&picture, None)
                            .context("the picture is no photograph")??,
                    )
                }
                "library-png" => _ = black_box(encode_by_library(&picture)?),
                "transport" => _ = client.model_infer(both.clone()).await?,
                "transport-boxes" => _ = client.model_infer(boxes_only.clone()).await?,
                other => anyhow::bail!("there is no step {other}"),
            }
        }
        println!();
    }
    Ok(())
}
