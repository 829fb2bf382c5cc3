//! A proxy before MinIO that gives the answers of other stores, and puts calls in a chosen order.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

/// One call to the store. Its handler returns the bytes of the reply, and none to cut the connection.
pub struct Call {
    /// The request line and the headers.
    head: String,
    body: Vec<u8>,
    store: String,
}

impl Call {
    /// Whether it has this method, and an address with this text in it. A space stands for the address's end.
    pub fn is(&self, method: &str, text: &str) -> bool {
        self.head.lines().next().is_some_and(|line| line.starts_with(method) && line.contains(text))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// MinIO's reply.
    pub fn pass_on(&self) -> Vec<u8> {
        let (mut store, mut reply) = (TcpStream::connect(&self.store).unwrap(), Vec::new());
        _ = store.write_all(&[self.head.as_bytes(), b"connection: close\r\n\r\n", &self.body].concat());
        _ = store.read_to_end(&mut reply);
        reply
    }
}

pub fn refusal(status: u16, code: &str) -> Vec<u8> {
    let body = format!("<Error><Code>{code}</Code></Error>");
    format!("HTTP/1.1 {status} No\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into()
}

/// Makes a command's calls to its store go to `handle`.
pub fn through(command: &mut Command, handle: impl Fn(&Call) -> Vec<u8> + Send + Sync + 'static) -> &mut Command {
    slowly_through(command, Duration::ZERO, handle)
}

/// As [`through`], with a pause after each 64 KiB of an upload.
pub fn slowly_through(
    command: &mut Command,
    pause: Duration,
    handle: impl Fn(&Call) -> Vec<u8> + Send + Sync + 'static,
) -> &mut Command {
    let (_, endpoint) = command.get_envs().find(|(name, _)| *name == "AWS_ENDPOINT_URL").unwrap();
    let store = endpoint.unwrap().to_str().unwrap().replace("http://", "");
    let (listener, handle) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handle));
    // A large buffer would take a whole upload at once.
    socket2::SockRef::from(&listener).set_recv_buffer_size(128 << 10).unwrap();
    command.env("AWS_ENDPOINT_URL", format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (store, handle) = (store.clone(), Arc::clone(&handle));
            std::thread::spawn(move || {
                let call = receive(&client, store, pause)?;
                client.write_all(&handle(&call)).ok()
            });
        }
    });
    command
}

fn receive(client: &TcpStream, store: String, pause: Duration) -> Option<Call> {
    let mut client = BufReader::new(client);
    let lines = client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let mut call = Call { head: lines.map(|line| line + "\r\n").collect(), body: Vec::new(), store };
    call.body = vec![0; call.header("content-length").map_or(0, |length| length.parse().unwrap())];
    for piece in call.body.chunks_mut(64 << 10) {
        client.read_exact(piece).ok()?;
        std::thread::sleep(pause);
    }
    (!call.head.is_empty()).then_some(call)
}
