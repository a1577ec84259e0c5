//! The secrets within a longer value, which a program may print on their own.

use super::is_named_as_secret;

/// What a secret follows within a longer value, as in `--key=VALUE` and `Authorization: Bearer VALUE`.
const MARKS: [&str; 5] = ["=", ":", "Bearer ", "Basic ", "token "];
const QUOTES: [char; 3] = [' ', '"', '\''];
const SEPARATORS: [char; 6] = ['=', ':', '&', ';', ',', '@'];
/// A shorter segment of a path, such as `mcp` or `2025-11-25`, is taken for no secret.
const MIN_SEGMENT: usize = 16;

/// `value` is private, so it counts, and so does whatever it seems to assign.
pub fn of_private(value: &str) -> impl Iterator<Item = &str> {
    let ends =
        MARKS.iter().flat_map(|mark| value.match_indices(mark).map(|(at, mark)| &value[at + mark.len()..]));
    let is_separator = |c| QUOTES.contains(&c) || SEPARATORS.contains(&c);
    let words = ends.filter_map(move |end| end.trim_start_matches(QUOTES).split(is_separator).next());
    let tails = [value.split_once('='), value.rsplit_once(' ')].into_iter().flatten();
    let parts = words.filter(|word| !word.starts_with("//")).chain(tails.map(|(_, tail)| tail));
    parts.chain(of_urls(value)).chain([value])
}

/// `name` is one of the variables that every server gets. Only a login in it counts.
pub fn of_public<'a>(name: &str, value: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    // A proxy may be written without its scheme.
    let is_bare_proxy = name.to_lowercase().ends_with("_proxy") && !value.contains("://");
    value.split("://").skip(usize::from(!is_bare_proxy)).flat_map(login)
}

/// The login of each URL in `text`, and what may be a key in its path or its query.
pub fn of_urls(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).flat_map(|rest| {
        let url = rest.split([' ', '"', '#']).next().unwrap_or_default();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let is_key = |segment: &&str| segment.len() >= MIN_SEGMENT && !is_word(segment);
        let members = query.split('&').map(|member| member.split_once('=').unwrap_or(("", member)));
        let values = members.filter(|(name, value)| is_named_as_secret(name) || !is_word(value));
        login(rest).chain(path.split('/').skip(1).filter(is_key)).chain(values.map(|(_, value)| value))
    })
}

/// Whether a URL in `text` has a password.
pub fn has_password(text: &str) -> bool {
    text.split("://").skip(1).flat_map(login).any(|login| login.contains(':'))
}

/// The user and the password, and both together since each may be too short to be redacted alone.
fn login(after_scheme: &str) -> impl Iterator<Item = &str> {
    let login = after_scheme.split('/').next().and_then(|authority| authority.rsplit_once('@'));
    login.into_iter().flat_map(|(login, _)| login.splitn(2, ':').chain([login]))
}

/// As in `?transport=stream`. Redacting such a word would damage ordinary text.
fn is_word(text: &str) -> bool {
    text.split(['-', '_'])
        .all(|word| word.len() < MIN_SEGMENT && word.bytes().all(|it| it.is_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn long<'a>(parts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        parts.filter(|part| part.len() > 3).collect()
    }

    #[test]
    fn the_keys_of_a_url_count_and_its_ordinary_words_do_not() {
        let url = "https://me:pw@host/streamable-http-server/s/0123456789abcdef?key=letters&mode=stream&k=x1y2z3#top";
        assert_eq!(long(of_urls(url)), ["me:pw", "0123456789abcdef", "letters", "x1y2z3"]);
    }

    #[test]
    fn a_proxy_has_a_login_with_or_without_its_scheme() {
        for proxy in ["http://me:made-up@host:1", "me:made-up@host:1"] {
            assert_eq!(long(of_public("https_proxy", proxy)), ["made-up", "me:made-up"]);
        }
        assert_eq!(of_public("LANG", "de_DE@euro").count(), 0);
    }
}
