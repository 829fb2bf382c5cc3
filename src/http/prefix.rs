//! The path under which a proxy offers the gateway, such as `/seg`. The proxy takes it off, and links need it back.

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::Uri;
use actix_web::http::header::HeaderMap;
use actix_web::middleware::Next;
use actix_web::web;

use super::service::Service;

const HEADER: &str = "X-Forwarded-Prefix";
/// For a reply that a cache might keep.
pub const VARY: (&str, &str) = ("Vary", HEADER);
const MAX_BYTES: usize = 256;

/// The prefix without a slash at its end. It goes into pages and links, so it has no letter that means anything there,
/// and cannot lead to another site.
pub fn parse_prefix(text: &str) -> Result<String, &'static str> {
    let prefix = text.trim().trim_end_matches('/');
    let is_plain = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~%".contains(&byte))
    };
    let is_path = prefix.strip_prefix('/').is_some_and(|parts| parts.split('/').all(is_plain));
    if prefix.is_empty() || (is_path && prefix.len() <= MAX_BYTES) {
        return Ok(prefix.into());
    }
    Err("a prefix is like /seg, with letters, digits and -._~% between its slashes")
}

/// Gives `None` if there is none, or it is no plain path.
pub fn forwarded(headers: &HeaderMap) -> Option<String> {
    parse_prefix(headers.get(HEADER)?.to_str().ok()?).ok()
}

/// Lets the links work on the gateway's own port too, where no proxy has taken the operator's prefix off.
pub async fn strip(
    service: web::Data<Service>,
    mut request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    // A prefix such as /models is also a route.
    let is_unmistakable = |prefix: &&str| {
        prefix
            .split('/')
            .nth(1)
            .is_some_and(|first| first != "outputs" && !request.resource_map().has_resource(&format!("/{first}")))
    };
    let rest = service
        .prefix
        .as_deref()
        .filter(is_unmistakable)
        .and_then(|prefix| request.uri().path_and_query()?.as_str().strip_prefix(prefix));
    if let Some(uri) = rest.filter(|rest| rest.starts_with('/')).and_then(|rest| rest.parse::<Uri>().ok()) {
        request.match_info_mut().get_mut().update(&uri);
        request.head_mut().uri = uri;
    }
    next.call(request).await
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_passes_stays_on_the_same_site_and_is_plain_text() {
        assert_eq!([parse_prefix("/a/b-1/"), parse_prefix("/")], [Ok("/a/b-1".into()), Ok(String::new())]);
        let mut rng = fastrand::Rng::with_seed(80);
        let site: url::Url = "https://site.example".parse().unwrap();
        for _ in 0..5000 {
            let text: String =
                (0..rng.usize(..7)).map(|_| rng.choice(*b"///aa.\\\"<:@?# ").map(char::from).unwrap()).collect();
            let Ok(prefix) = parse_prefix(&text) else { continue };
            let link = format!("{prefix}/docs");
            assert_eq!(site.join(&link).unwrap().as_str(), format!("https://site.example{link}"));
        }
    }
}
