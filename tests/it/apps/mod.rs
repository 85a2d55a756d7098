//! Apps, on the real API server with real Gitea, Helm, Kustomize and registry.

mod faults;
mod flow;
mod gates;
mod images;
mod limits;
mod notices;
mod rendering;
mod scale;
pub mod team;
