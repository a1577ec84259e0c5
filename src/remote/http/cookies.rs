//! Keeps a server's cookies in bounded memory. A load balancer uses one to route a session's requests.

use std::collections::HashSet;

use parking_lot::Mutex;
use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::HeaderValue;
use url::Url;

const MAX_COOKIES: usize = 100;
const MAX_LEN: usize = 8 << 10;

/// The jar, and what tells each of its cookies from the others. The library wants a store that threads can share.
#[derive(Default)]
pub struct Cookies(Mutex<(Jar, HashSet<String>)>);

impl CookieStore for Cookies {
    fn set_cookies(&self, headers: &mut dyn Iterator<Item = &HeaderValue>, url: &Url) {
        let (jar, known) = &mut *self.0.lock();
        for text in headers.filter_map(|header| header.to_str().ok()).filter(|text| text.len() <= MAX_LEN) {
            if known.len() == MAX_COOKIES && !known.contains(&identity(text)) {
                (*jar, *known) = Default::default();
            }
            known.insert(identity(text));
            jar.add_cookie_str(text, url);
        }
    }

    fn cookies(&self, url: &Url) -> Option<HeaderValue> {
        self.0.lock().0.cookies(url)
    }
}

/// A cookie replaces one with the same name, domain and path.
fn identity(cookie: &str) -> String {
    let is_scope =
        |part: &&str| ["domain", "path"].iter().any(|it| part.trim().to_lowercase().starts_with(it));
    cookie.split('=').take(1).chain(cookie.split(';').skip(1).filter(is_scope)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_may_change_for_ever_but_new_ones_do_not_pile_up() {
        let (cookies, url) = (Cookies::default(), Url::parse("http://a/mcp").unwrap());
        let set =
            |text: String| cookies.set_cookies(&mut [HeaderValue::try_from(text).unwrap()].iter(), &url);
        let sent = || cookies.cookies(&url).unwrap().to_str().unwrap().to_owned();
        set("route=a".into());
        (0..3 * MAX_COOKIES).for_each(|n| set(format!("count={n}; Max-Age={}; Path=/", n + 60)));
        assert!(sent().contains("route=a"));
        (0..3 * MAX_COOKIES).for_each(|n| set(format!("name{n}=1")));
        assert!(sent().split(';').count() <= MAX_COOKIES);
    }
}
