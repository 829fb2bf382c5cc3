//! The messages and the client that are generated from proto/inference.proto.

#![allow(clippy::enum_variant_names, reason = "generated")]

tonic::include_proto!("inference");
