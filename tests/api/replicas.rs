//! Several real Tritons behind one gateway.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::support::{Gateway, TEST_SHAPES, Triton, class_names, in_repo, wait_until};

fn demo() -> String {
    format!("yolo={},names", in_repo("models/demo.onnx"))
}

/// Runs `events` while four clients send pictures, each of which must get the right answer.
fn under_load(gateway: &Gateway, events: impl FnOnce()) {
    /// The clients also stop if an event panics.
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let (stopped, answered) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let _stop = Stop(&stopped);
        for _ in 0..4 {
            scope.spawn(|| {
                while !stopped.load(SeqCst) {
                    assert_eq!(class_names(&gateway.get("/inference?overlay=none").json()), TEST_SHAPES);
                    answered.fetch_add(1, SeqCst);
                }
            });
        }
        events();
    });
    println!("{answered:?} requests matched, and none failed");
}

fn gets_work(triton: &Triton) {
    let before = triton.inferences("yolo");
    wait_until("the replica gets work", || triton.inferences("yolo") > before + 10);
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn both_get_work_and_losing_one_fails_no_request() {
    let (first, second) = (Triton::start(&[&demo()]), Triton::start(&[&demo()]));
    let gateway = first.gateway(&["--backend", &second.grpc(), "--model", "yolo", "--backend-timeout", "3"]);
    let mut restarted = None;
    under_load(&gateway, || {
        gets_work(&first);
        gets_work(&second);
        first.signal("KILL");
        gets_work(&second);
        let first = restarted.insert(Triton::start_on(first.grpc_port, &[&demo()]));
        gets_work(first);

        second.signal("STOP");
        wait_until("it is left out", || gateway.log().contains("stopped answering"));
        gets_work(first);
        // Triton does not survive waking up in the middle of an inference.
        second.signal("KILL");
    });
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn a_replica_with_other_classes_gets_no_work() {
    let (first, odd) = (Triton::start(&[&demo()]), Triton::start(&[&demo().replace(",names", "")]));
    under_load(&first.gateway(&["--backend", &odd.grpc(), "--model", "yolo"]), || gets_work(&first));
    assert_eq!(odd.inferences("yolo"), 0);
}

#[test]
#[ignore = "needs Triton and nss_wrapper: run scripts/test"]
fn a_name_is_looked_up_again() {
    let first = Triton::start(&[&demo()]);
    let second = Triton::start_on(first.grpc_port, &[&demo(), "--", "--grpc-address=127.0.0.2"]);
    let gateway = Gateway::start_with(|command, folder| {
        std::fs::write(folder.join("hosts"), "127.0.0.1 pods.test\n").unwrap();
        command.env("LD_PRELOAD", "libnss_wrapper.so").env("NSS_WRAPPER_HOSTS", folder.join("hosts"));
        command.args(["--backend", &format!("grpc://pods.test:{}", first.grpc_port), "--model", "yolo"]);
    });
    let publish = |hosts: &str| {
        gateway.write("draft", hosts.as_bytes());
        std::fs::rename(gateway.path("draft"), gateway.path("hosts")).unwrap();
    };
    under_load(&gateway, || {
        gets_work(&first);
        assert_eq!(second.inferences("yolo"), 0);
        publish("127.0.0.1 pods.test\n127.0.0.2 pods.test\n");
        gets_work(&second);
        gets_work(&first);
        publish("127.0.0.2 pods.test\n");
        wait_until("the first gets no more", || {
            let before = first.inferences("yolo");
            gets_work(&second);
            first.inferences("yolo") == before
        });
    });
}
