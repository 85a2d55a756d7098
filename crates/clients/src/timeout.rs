//! A time limit for requests to a Kubernetes API server.

/// Gives up on a request that takes longer than `limit`.
pub async fn within<T>(
    limit: std::time::Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> kube::Result<T> {
    let response = tokio::time::timeout(limit, request).await;
    response.unwrap_or_else(|elapsed| Err(kube::Error::Service(elapsed.into())))
}
