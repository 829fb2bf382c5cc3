//! Replies that are unusual or wrong.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tonic::Status;

use crate::support::fake::{self, CENTRED, Row, wire};
use crate::support::{Reply, corners, detections};

fn after(change: fn(&mut wire::InferReply)) -> Reply {
    let mut reply = fake::reply(&[CENTRED]);
    change(&mut reply);
    fake::gateway(&[], move |_| Ok(reply.clone())).get("/inference?masks=rle")
}

#[test]
fn outputs_may_come_in_any_order_and_as_typed_contents() {
    let reversed = after(|reply| {
        reply.outputs.reverse();
        reply.raw_outputs.reverse();
    });
    let typed = after(|reply| {
        for (output, raw) in reply.outputs.iter_mut().zip(reply.raw_outputs.drain(..)) {
            output.contents =
                Some(wire::TypedContents { fp32: bytemuck::pod_collect_to_vec(&raw), ..Default::default() });
        }
    });
    for report in [reversed.json(), typed.json()] {
        let [found] = detections(&report) else { panic!("{report}") };
        assert_eq!(corners(found), [432.0, 272.79, 528.0, 368.71]);
        assert_eq!(found["mask"]["area"], 96 * 96);
    }
}

#[test]
fn a_reply_that_does_not_add_up_is_a_502() {
    after(|reply| reply.raw_outputs[0].truncate(100)).is_error(502, "bad_backend_reply", "100 bytes");
    after(|reply| reply.raw_outputs.clear()).is_error(502, "bad_backend_reply", "0 bytes");
    after(|reply| reply.outputs.truncate(1)).is_error(502, "bad_backend_reply", "did not send");
    after(|reply| reply.outputs[0].shape.swap(1, 2)).is_error(502, "bad_backend_reply", "[1, 7, 25200]");
    after(|reply| reply.outputs[0].shape[0] = -1).is_error(502, "bad_backend_reply", "does not fit");
    after(|reply| reply.outputs[0].datatype = "INT32".into()).is_error(502, "bad_backend_reply", "INT32");
    let failing = fake::gateway(&[], |_| Err(Status::internal("out of memory")));
    failing.get("/inference").is_error(502, "bad_backend_reply", "out of memory");
}

#[test]
fn a_flood_of_rows_and_nans_gives_the_best_as_valid_json() {
    let row = |index: usize| {
        let mut row: Row = [
            (index % 200 * 3) as f32 + 9.0,
            (index / 200 * 3) as f32 + 120.0,
            2.0,
            2.0,
            1.0,
            0.5 + index as f32 / 1e5,
            1.0,
        ];
        if index.is_multiple_of(10) {
            row[index % 7] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY][index % 3];
        }
        row
    };
    let reply = fake::reply(&(0..25200).map(row).collect::<Vec<_>>());
    let report = fake::gateway(&[], move |_| Ok(reply.clone())).get("/inference?masks=rle").json();
    assert!(detections(&report).len() == 300 && report["truncated"] == true);
    assert!(
        detections(&report)
            .iter()
            .all(|found| found["confidence"].as_f64().unwrap() > 0.748 && corners(found)[2] < 960.0)
    );
}

#[test]
fn prototypes_are_not_fetched_when_nothing_needs_masks() {
    let gateway = fake::gateway(&[], |request| match request.outputs.len() {
        1 => Ok(fake::reply(&[CENTRED])),
        _ => Err(Status::internal("asked for both")),
    });
    assert_eq!(detections(&gateway.get("/inference?overlay=none").json()).len(), 1);
    gateway.get("/inference").is_error(502, "bad_backend_reply", "asked for both");
}

#[test]
fn only_an_unavailable_backend_is_tried_again() {
    for (failure, failures, status, calls) in [
        (tonic::Code::Unavailable, 2, 200, 3),
        (tonic::Code::Unavailable, 9, 503, 4),
        (tonic::Code::Internal, 1, 502, 1),
        (tonic::Code::InvalidArgument, 1, 502, 1),
    ] {
        let count = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&count);
        let gateway = fake::gateway(&[], move |_| match counter.fetch_add(1, SeqCst) {
            call if call < failures => Err(Status::new(failure, "not now")),
            _ => Ok(fake::reply(&[CENTRED])),
        });
        assert_eq!((gateway.get("/inference").status, count.load(SeqCst)), (status, calls), "{failure}");
    }
}
