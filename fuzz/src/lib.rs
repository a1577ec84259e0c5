//! What must hold of each of the product's own parsers, whatever bytes it is given. `tests/properties.rs` tries
//! that with proptest, and `examples/fuzzer.rs` with libFuzzer.
//!
//! The product has no Rust interface, so the parsers' files are compiled again here, where their imports
//! expect them. Nothing else of the product is, which keeps an instrumented build short.

#![expect(dead_code, reason = "the product uses more of each file")]

mod parsers;

pub use self::parsers::{ALL, Parser};

#[path = "../../src/fault.rs"]
mod fault;
#[path = "../../src/mcp/mod.rs"]
mod mcp;
#[path = "../../src/server_id.rs"]
mod server_id;

#[path = "../../src/clients"]
mod clients {
    #[allow(unused_imports, reason = "it exports names for the product")]
    pub mod syntax;
    pub mod template;
}

#[path = "../../src/control"]
mod control {
    pub mod frame;
}

#[path = "../../src/catalog"]
mod catalog {
    pub mod names;
    pub mod strict;
    pub mod uri;
}

#[path = "../../src/config"]
mod config {
    pub mod env_file;
    pub mod prefix;
    pub mod template;
}

#[path = "../../src/builtin"]
mod builtin {
    pub mod javascript;

    pub mod claude {
        pub mod nx {
            pub mod frames;
        }
    }

    pub mod terminal {
        pub mod keys;
        pub mod name;
        pub mod output {
            pub mod binary;
            pub mod cleaner;
            pub mod emulator;
            pub mod returned;
            pub mod screen;
        }
        pub mod shell {
            pub mod fences;
            pub mod framing;
            pub mod markers;
        }
    }
}
