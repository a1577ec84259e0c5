//! Serves the files of the page. They hold no data, so they need no token.

use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use include_dir::{Dir, include_dir};

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/cli/ui/page");

pub fn route() -> MethodRouter {
    get(async |uri: Uri| file(uri.path()).ok_or(StatusCode::NOT_FOUND))
}

fn file(path: &str) -> Option<impl IntoResponse + use<>> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some(([(CONTENT_TYPE, content_type)], PAGE.get_file(name)?.contents()))
}
