#!/usr/bin/env bash
# After the upgrade, what was waiting goes on, and what was recorded can still be removed.
set -euxo pipefail

await() { kubectl -n "$1" wait --timeout=120s "--for=$3" "$2"; }
image='jsonpath={.spec.template.spec.containers[0].image}'
clones=$(mktemp -d)
trap 'rm -rf "$clones"' EXIT

tidegate freeze lift stocktake
kubectl -n platform-policies delete policygate soak
kubectl -n fleet-local delete policygate no-second-version
kubectl -n fleet-local delete helmop banner

git clone --quiet "$GIT_URL/shop/apps.git" "$clones/apps"
git -C "$clones/apps" rm --quiet deploy/settings.yaml
git -C "$clones/apps" -c user.name=Test -c user.email=test@example.com commit --quiet --message Prune
git -C "$clones/apps" push --quiet
tidegate app sync catalog -n preview

# Held deliveries
await outlet deployment/storefront "$image=registry.example.com/storefront:1.1.0"
await outlet deployment/kiosk 'jsonpath={.spec.replicas}=2'
await store deployment/till "$image=registry.example.com/till:2.0.0"

# An App's inventory, and an agent's record
await preview configmap/catalog delete
await store configmap/banner delete

# A promotion that waited for its pull request
curl --silent --show-error --fail --retry 10 --retry-delay 1 --retry-all-errors --json '{"Do": "merge"}' \
  "$GIT_URL/api/v1/repos/shop/gitops/pulls/1/merge"
git clone --quiet "$GIT_URL/shop/gitops.git" "$clones/gitops"
kubectl apply -k "$clones/gitops/environments/live"
bundle=$(kubectl -n test get subscription/cart -o 'jsonpath={.status.lastBundleCreated}')
await test "promotionstep/cart-$bundle-live" 'jsonpath={.status.state}=Verified'
