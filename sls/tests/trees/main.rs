//! Jinja, YAML, roots, targets, top files, pillar and the state compiler, on real folders.

mod compile;
mod data;
mod jinja;
mod matcher;
mod pillar;
mod roots;
mod support;
mod top;
mod yaml;
