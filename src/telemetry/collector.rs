//! Where traces go, and how: what the variables `OTEL_EXPORTER_OTLP_*` say. An error names a variable and never quotes
//! it, since its value may hold a key.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::fault::{Code, Result};

const PREFIX: &str = "OTEL_EXPORTER_OTLP_";
const DEFAULT_URL: &str = "http://localhost:4318/v1/traces";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Protobuf,
    Json,
}

pub struct Collector {
    pub url: Url,
    pub headers: HeaderMap,
    pub encoding: Encoding,
    /// For one export, with its retries.
    pub timeout: Duration,
}

/// The variable that decides one option.
struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn parse<T>(&self, parse: impl FnOnce(&str) -> Option<T>, hint: &str) -> Result<T> {
        parse(&self.value)
            .ok_or_else(|| Code::InvalidConfig.fault(format!("{} cannot be used", self.name), hint))
    }
}

impl Collector {
    pub fn from_variables(get: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |option: &str| {
            [format!("{PREFIX}TRACES_{option}"), format!("{PREFIX}{option}")].into_iter().find_map(|name| {
                let value = get(&name)?.trim().to_owned();
                (!value.is_empty()).then_some(Variable { name, value })
            })
        };
        let url = variable("ENDPOINT").map(|endpoint| {
            let is_base = !endpoint.name.contains("TRACES");
            endpoint.parse(|text| parse_url(text, is_base), "Give a URL, as in http://localhost:4318.")
        });
        let headers =
            variable("HEADERS").map(|it| it.parse(parse_headers, "Write it as `name=value,name=value`."));
        let hint =
            format!("Only `http/protobuf` and `http/json` are spoken: set {PREFIX}TRACES_PROTOCOL to one.");
        let encoding = variable("PROTOCOL").map(|it| it.parse(parse_encoding, &hint));
        let timeout =
            variable("TIMEOUT").map(|it| it.parse(|text| text.parse::<u32>().ok(), "Give milliseconds."));
        Ok(Self {
            url: url.transpose()?.unwrap_or_else(|| DEFAULT_URL.parse().expect("it is a URL")),
            headers: headers.transpose()?.unwrap_or_default(),
            encoding: encoding.transpose()?.unwrap_or(Encoding::Protobuf),
            timeout: timeout
                .transpose()?
                .filter(|&ms| ms > 0)
                .map_or(DEFAULT_TIMEOUT, |ms| Duration::from_millis(ms.into())),
        })
    }

    /// The part of the URL that may be shown.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

fn parse_url(text: &str, is_base: bool) -> Option<Url> {
    let mut url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    if is_base {
        url.path_segments_mut().ok()?.pop_if_empty().extend(["v1", "traces"]);
    }
    Some(url)
}

fn parse_headers(text: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value = HeaderValue::from_bytes(&Vec::from_iter(percent_decode_str(value.trim()))).ok()?;
        Some((name.trim().parse::<HeaderName>().ok()?, value))
    };
    text.split(',').filter(|pair| !pair.trim().is_empty()).map(header).collect()
}

fn parse_encoding(text: &str) -> Option<Encoding> {
    match text.to_ascii_lowercase().as_str() {
        "http/protobuf" => Some(Encoding::Protobuf),
        "http/json" => Some(Encoding::Json),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(options: &[(&str, &str)]) -> Result<Collector> {
        let get = |name: &str| options.iter().find(|(option, _)| name.strip_prefix(PREFIX) == Some(option));
        Collector::from_variables(|name| Some(get(name)?.1.into()))
    }

    #[test]
    fn the_path_is_appended_only_to_the_base_and_the_variable_for_traces_comes_first() {
        for (options, url) in [
            (&[("ENDPOINT", "")][..], DEFAULT_URL),
            (&[("ENDPOINT", "https://c.test/otlp/")], "https://c.test/otlp/v1/traces"),
            (&[("ENDPOINT", "http://c.test:1"), ("TRACES_ENDPOINT", " ")], "http://c.test:1/v1/traces"),
            (&[("ENDPOINT", "http://c.test:1"), ("TRACES_ENDPOINT", "http://t.test/in")], "http://t.test/in"),
        ] {
            assert_eq!(given(options).unwrap().url.as_str(), url);
        }
        assert_eq!(
            given(&[("PROTOCOL", "grpc"), ("TRACES_PROTOCOL", "http/json")]).unwrap().encoding,
            Encoding::Json
        );
    }

    #[test]
    fn headers_are_decoded_and_no_error_quotes_a_value() {
        let headers = given(&[("HEADERS", "Authorization = Basic%20a+b==, x-team=1,")]).unwrap().headers;
        assert_eq!([&headers["authorization"], &headers["x-team"]], ["Basic a+b==", "1"]);
        for option in ["HEADERS", "ENDPOINT", "PROTOCOL", "TIMEOUT"] {
            let fault = given(&[(option, "hush:1")]).err().unwrap().to_string();
            assert!(fault.starts_with(&format!("{PREFIX}{option} ")) && !fault.contains("hush"), "{fault}");
        }
    }
}
