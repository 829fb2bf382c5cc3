//! Cameras with faults that a real server does not have, on loopback. Each lasts as long as the test binary.

use std::io::{self, BufRead, BufReader, Cursor, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use image::{ImageFormat, RgbImage};

/// Both cameras send ten frames a second.
const FRAME_INTERVAL: Duration = Duration::from_millis(100);

/// Gives `127.0.0.1:PORT`. Each connection is answered on a thread of its own.
pub fn serve(answer: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || answer(client));
        }
    });
    host
}

/// The lines of an HTTP or RTSP request, or none if the client has gone.
pub fn request_head(client: &TcpStream) -> Vec<String> {
    BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

/// Answers an HTTP request with these pictures as an MJPEG stream.
pub fn play_mjpeg(mut client: TcpStream, pictures: impl IntoIterator<Item = RgbImage>) -> io::Result<()> {
    client.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=next\r\n\r\n")?;
    for picture in pictures {
        let mut jpeg = Vec::new();
        picture.write_to(&mut Cursor::new(&mut jpeg), ImageFormat::Jpeg).unwrap();
        let head = format!("--next\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n", jpeg.len());
        client.write_all(&[head.as_bytes(), &jpeg, b"\r\n"].concat())?;
        std::thread::sleep(FRAME_INTERVAL);
    }
    Ok(())
}

/// An RTSP camera that shows one picture again and again.
#[derive(Clone)]
pub struct RtspCamera {
    /// One H.264 key frame with its parameter sets, in Annex B form. Each NAL unit must fit in a packet.
    pub key_frame: Vec<u8>,
    pub is_udp_only: bool,
    /// By how many seconds the timestamp of the frame with this number is wrong.
    pub clock_error: fn(u32) -> i32,
}

impl RtspCamera {
    /// Gives the camera's address.
    pub fn start(self) -> String {
        format!("rtsp://{}/gate", serve(move |client| self.answer(client)))
    }

    fn answer(&self, mut client: TcpStream) -> io::Result<()> {
        let mut udp_port = None;
        loop {
            let head = request_head(&client);
            let field = |name: &str| head.iter().find_map(|line| Some(line.split_once(name)?.1));
            let Some(sequence) = field("CSeq: ") else { return Ok(()) };
            let transport = field("Transport: ");
            udp_port = udp_port.or(field("client_port=").and_then(|ports| ports.split('-').next()?.parse().ok()));
            let is_refused = self.is_udp_only && transport.is_some() && udp_port.is_none();
            let status = if is_refused { "461 Unsupported Transport" } else { "200 OK" };
            let transport = transport.map(|asked| format!("Transport: {asked}\r\n")).unwrap_or_default();
            let description = "v=0\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 97\r\na=rtpmap:97 H264/90000\r\n";
            let body = if head[0].starts_with("DESCRIBE") { description } else { "" };
            let fields = format!("CSeq: {sequence}\r\nSession: 7\r\n{transport}Content-Length: {}", body.len());
            write!(client, "RTSP/1.0 {status}\r\n{fields}\r\n\r\n{body}")?;
            if head[0].starts_with("PLAY") {
                return self.play(client, udp_port);
            }
        }
    }

    fn play(&self, mut client: TcpStream, udp_port: Option<u16>) -> io::Result<()> {
        let udp = UdpSocket::bind("127.0.0.1:0")?;
        udp_port.map_or(Ok(()), |port| udp.connect(("127.0.0.1", port)))?;
        let starts: Vec<usize> =
            (0..self.key_frame.len()).filter(|&at| self.key_frame[at..].starts_with(&[0, 0, 1])).collect();
        let ends = starts.iter().copied().skip(1).chain([self.key_frame.len()]);
        let units: Vec<&[u8]> = starts.iter().zip(ends).map(|(start, end)| &self.key_frame[start + 3..end]).collect();
        let mut sequence = 0_u16;
        for number in 0..1200_u32 {
            let stamp = (1 << 30) + 9000 * number;
            let stamp = stamp.wrapping_add_signed(90_000 * (self.clock_error)(number));
            for (index, unit) in units.iter().enumerate() {
                let marker = if index + 1 == units.len() { 0x80 } else { 0 };
                sequence += 1;
                let packet =
                    [&[0x80, marker | 97][..], &sequence.to_be_bytes(), &stamp.to_be_bytes(), b"cam1", unit].concat();
                match udp_port {
                    Some(_) => udp.send(&packet).map(drop)?,
                    None => client.write_all(&[&b"$\0"[..], &(packet.len() as u16).to_be_bytes(), &packet].concat())?,
                }
            }
            std::thread::sleep(FRAME_INTERVAL);
        }
        Ok(())
    }
}
