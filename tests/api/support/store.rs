//! A place for inputs and outputs: a folder, or a bucket of a real MinIO on loopback.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt};
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{Gateway, Process, files_under, free_port, http_client, in_repo, output_of, seggate};

pub const ACCESS_KEY: &str = "test-access-key";
pub const SECRET_KEY: &str = "test-secret-key";

pub struct Store {
    minio: Option<Minio>,
    pub folder: TempDir,
}

struct Minio {
    process: Option<Process>,
    port: u16,
    client: AmazonS3,
    runtime: tokio::runtime::Runtime,
}

/// Defines a test for each kind of store, from one body.
#[macro_export]
macro_rules! for_both_stores {
    ($(fn $name:ident($store:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn check($store: &$crate::support::Store) $body

            #[test]
            fn in_a_folder() {
                check(&$crate::support::Store::on_disk());
            }

            #[test]
            #[ignore = "needs MinIO: run scripts/test"]
            fn in_minio() {
                check(&$crate::support::Store::in_minio());
            }
        }
    )*};
}

impl Store {
    pub fn on_disk() -> Self {
        Self { minio: None, folder: tempfile::tempdir().unwrap() }
    }

    pub fn in_minio() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        fs::create_dir_all(folder.path().join("minio/bucket")).unwrap();
        // This installs the crypto provider.
        http_client();
        let client =
            AmazonS3Builder::new().with_bucket_name("bucket").with_endpoint(format!("http://127.0.0.1:{port}"));
        let client = client.with_allow_http(true).with_access_key_id(ACCESS_KEY).with_secret_access_key(SECRET_KEY);
        let minio = Minio {
            process: None,
            port,
            client: client.build().unwrap(),
            runtime: tokio::runtime::Runtime::new().unwrap(),
        };
        let mut store = Self { minio: Some(minio), folder };
        store.start();
        store
    }

    pub fn start(&mut self) {
        let minio = self.minio.as_mut().unwrap();
        let address = format!("127.0.0.1:{}", minio.port);
        let command = |home: &Path| {
            let mut command = Command::new(in_repo(".venv/minio/bin/minio"));
            command
                .env_clear()
                .env("HOME", home)
                .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)]);
            command.envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")));
            command.args(["server", "--quiet", "--address", &address]).arg(self.folder.path().join("minio"));
            command
        };
        let health = format!("http://{address}/minio/health/cluster");
        minio.process = Some(Process::start(command, || {
            http_client().get(&health).send().is_ok_and(|reply| reply.status() == 200)
        }));
    }

    pub fn stop(&mut self) {
        self.minio.as_mut().unwrap().process.take().unwrap().signal("KILL");
    }

    /// The address of a proxy in front of MinIO, and how many replies it has seen. It cuts off every third of them.
    pub fn breaking_proxy(&self) -> (String, Arc<AtomicUsize>) {
        let Minio { port, runtime, .. } = self.minio.as_ref().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, port) = (format!("http://{}", listener.local_addr().unwrap()), *port);
        let replies = Arc::<AtomicUsize>::default();
        let shared = Arc::clone(&replies);
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, Arc::clone(&shared)));
            }
        });
        (address, replies)
    }

    /// Sets the bucket's policy.
    pub fn allow_anyone(&self, actions: &[&str]) {
        let statement = json!({"Effect": "Allow", "Principal": "*", "Action": actions, "Resource": ["arn:aws:s3:::bucket", "arn:aws:s3:::bucket/*"]});
        let mut curl = Command::new("curl");
        curl.args([
            "-fsS",
            "--noproxy",
            "*",
            "-X",
            "PUT",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]);
        curl.args([
            "-u",
            &format!("{ACCESS_KEY}:{SECRET_KEY}"),
            "-d",
            &json!({"Version": "2012-10-17", "Statement": [statement]}).to_string(),
        ]);
        output_of(curl.arg(format!("http://127.0.0.1:{}/bucket?policy=", self.minio.as_ref().unwrap().port)));
    }

    /// What seggate is given for this place in it.
    pub fn path(&self, name: &str) -> String {
        if self.minio.is_some() {
            format!("s3://bucket/{name}")
        } else {
            self.folder.path().join(name).display().to_string()
        }
    }

    pub fn configure(&self, command: &mut Command) {
        if let Some(Minio { port, .. }) = &self.minio {
            command.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"));
            command.envs([("AWS_ACCESS_KEY_ID", ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", SECRET_KEY)]);
        }
    }

    /// A subcommand, from its `in` to its `out`.
    pub fn command(&self, name: &str, flags: &[&str]) -> Command {
        let mut command = seggate(self.folder.path());
        command.args([name, &self.path("in"), "--outputs", &self.path("out")]).args(flags);
        self.configure(&mut command);
        command
    }

    pub fn gateway(&self, flags: &[&str]) -> Gateway {
        Gateway::start_with(|command, _| {
            self.configure(command.args(["--inputs", &self.path("in"), "--outputs", &self.path("out")]).args(flags))
        })
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        match &self.minio {
            Some(Minio { client, runtime, .. }) => {
                _ = runtime.block_on(client.put(&key(name), bytes.to_vec().into())).unwrap()
            }
            None => {
                let path = self.folder.path().join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, bytes).unwrap();
            }
        }
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        let Some(Minio { client, runtime, .. }) = &self.minio else {
            return fs::read(self.folder.path().join(name)).unwrap();
        };
        runtime.block_on(async { client.get(&key(name)).await.unwrap().bytes().await.unwrap().into() })
    }

    /// The files under this folder of it, in alphabetical order, without the marks that lie beside labels.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let mut names = match &self.minio {
            Some(Minio { client, runtime, .. }) => {
                let names = client
                    .list(Some(&key(folder)))
                    .map_ok(|object| object.location.as_ref()[folder.len() + 1..].into());
                runtime.block_on(names.try_collect()).unwrap()
            }
            None => files_under(&self.folder.path().join(folder)),
        };
        names.retain(|name: &String| !name.ends_with(".seggate"));
        names.sort();
        names
    }
}

async fn relay(mut client: TcpStream, port: u16, replies: Arc<AtomicUsize>) -> std::io::Result<()> {
    let mut minio = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_zero_linger()?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            read = client.read(&mut request) => {
                let Ok(length @ 1..) = read else { return Ok(()) };
                minio.write_all(&request[..length]).await?
            }
            read = minio.read(&mut reply) => {
                // MinIO closes the connection after it has refused a write, and the client must learn of that.
                let Ok(length @ 1..) = read else { return client.shutdown().await };
                if reply.starts_with(b"HTTP/1.1 ") && replies.fetch_add(1, Ordering::Relaxed).is_multiple_of(3) {
                    return client.write_all(&reply[..length - 1]).await;
                }
                client.write_all(&reply[..length]).await?
            }
        }
    }
}

fn key(name: &str) -> object_store::path::Path {
    object_store::path::Path::parse(name).unwrap()
}
