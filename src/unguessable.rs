//! Makes the texts that prove who sends them: bearer tokens, and the state and the verifier of a login.

/// 244 random bits, in characters that a header, a URL and PKCE all allow.
pub fn unguessable() -> String {
    [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat()
}
