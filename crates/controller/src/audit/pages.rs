//! Reads stored workloads a page at a time, for the controller and the command line.

use kube::Client;
use kube::api::ListParams;
use kube::core::{DynamicObject, ListMeta, Request, Resource};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use tidegate_clients::cluster::is_absent;
use tidegate_policy::release::WorkloadKind;

const PAGE_SIZE: u32 = 100;

pub struct Pages {
    client: Client,
    kind: WorkloadKind,
    request: Request,
    /// `None` after the last page.
    params: Option<ListParams>,
}

#[derive(Deserialize)]
pub struct Page {
    metadata: ListMeta,
    /// Left as text, so that only one object at a time is ever a tree.
    items: Option<Vec<Box<RawValue>>>,
}

impl Pages {
    /// The workloads of `kind`, in every namespace and of every name unless one is given.
    pub fn new(
        client: &Client,
        kind: WorkloadKind,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Self {
        let mut params = ListParams::default().limit(PAGE_SIZE);
        params.field_selector = name.map(|name| format!("metadata.name={name}"));
        Self {
            client: client.clone(),
            kind,
            request: Request::new(DynamicObject::url_path(&kind.resource(), namespace)),
            params: Some(params),
        }
    }

    /// Fetches the next page, if there is one. A kind that is not installed has none.
    pub async fn fetch(&mut self) -> kube::Result<Option<Page>> {
        let Some(params) = self.params.take() else {
            return Ok(None);
        };
        let request = self
            .request
            .list(&params)
            .map_err(kube::Error::BuildRequest)?;
        let mut page = match self.client.request::<Page>(request).await {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(None),
            Err(kube::Error::Api(status))
                if status.code == 403 && is_absent(&self.client, &self.kind.resource()).await =>
            {
                return Ok(None);
            }
            page => page?,
        };
        let token = page
            .metadata
            .continue_
            .take()
            .filter(|token| !token.is_empty());
        self.params = token.map(|token| params.continue_token(&token));
        Ok(Some(page))
    }
}

impl Page {
    pub fn objects(self) -> impl Iterator<Item = Value> {
        let items = self.items.into_iter().flatten();
        items.filter_map(|item| serde_json::from_str(item.get()).ok())
    }
}
