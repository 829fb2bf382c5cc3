//! What Swagger UI sends where its user has chosen no file. Each counts as no file at all.

/// The text of a form's file field, which then has no file name.
pub const IN_FIELD: &[u8] = b"string";

/// The whole body, if the user has switched from the form to `application/octet-stream`. Swagger UI then sends
/// the abandoned form as JSON, in which a blank field is `""` and a file is `{}`.
pub const AS_BODY: [&[u8]; 2] = [br#"{"file":""}"#, br#"{"file":{}}"#];
