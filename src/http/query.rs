//! A request's query, as the pairs of names and values that options are read from.

use actix_web::HttpRequest;
use seggate_engine::options::Format;
use seggate_vision::error::{Code, Result};

pub type Pairs = Vec<(String, String)>;

/// A route such as `/inference/png` adds its format.
pub fn query(request: &HttpRequest) -> Pairs {
    let by_path = request.app_data::<Format>().map(|format| ("format".into(), format.to_string()));
    url::form_urlencoded::parse(request.query_string().as_bytes()).into_owned().chain(by_path).collect()
}

/// Removes a parameter that is none of the pipeline's options.
pub fn take(pairs: &mut Pairs, wanted: &str) -> Result<Option<String>> {
    let mut values = pairs.extract_if(.., |(name, _)| name == wanted).map(|(_, value)| value);
    match (values.next(), values.next()) {
        (value, None) => Ok(value),
        _ => Err(Code::BadOption.because(format!("{wanted} is given twice; send one request for each picture"))),
    }
}

/// Refuses what is left once a route has taken its own parameters, which `known` lists.
pub fn refuse_others(pairs: &Pairs, known: &str) -> Result<()> {
    match pairs.first() {
        Some((name, _)) => Err(Code::BadOption.because(format!("{name:?} is unknown; this route takes {known}"))),
        None => Ok(()),
    }
}
