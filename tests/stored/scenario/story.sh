#!/usr/bin/env bash
# Uses every module as a user would, and leaves an object of every kind. The recorder runs this.
set -euxo pipefail

clones=$(mktemp -d)
trap 'rm -rf "$clones"' EXIT

apply() { kubectl -n "$1" apply -f "manifests/$2.yaml"; }
await() { # NAMESPACE OBJECT FIELD[=VALUE]
  local value=
  [[ $3 != *=* ]] || value="=${3#*=}"
  kubectl -n "$1" wait --timeout=120s --for=create "$2"
  kubectl -n "$1" wait --timeout=120s "--for=jsonpath={${3%%=*}}$value" "$2"
}
ready() { kubectl -n "$1" wait --timeout=120s --for=condition=Ready "${@:2}"; }
# Waits until a workload's newest release has this image, and is healthy.
healthy() { # NAMESPACE HISTORY IMAGE
  await "$1" "releasehistory/$2" ".spec.releases[0].images[0]=$3"
  await "$1" "releasehistory/$2" ".spec.releases[0].healthySince"
}
in_clone() { git -C "$clones/$1" -c user.name=Test -c user.email=test@example.com "${@:2}"; }
push() { # REPOSITORY MESSAGE
  in_clone "$1" add --all
  in_clone "$1" commit --quiet --message "$2"
  in_clone "$1" push --quiet origin main
}
pull() { in_clone "$1" pull --quiet origin main; }
cart() { sed "s/cart:1.4.2/cart:$2/" files/cart.yaml | kubectl -n "$1" apply -f - "${@:3}"; }

kubectl apply -f manifests/namespaces.yaml
for repository in apps fleet gitops; do
  cp -R "git/$repository" "$clones"
  in_clone "$repository" init --quiet --initial-branch=main
  in_clone "$repository" remote add origin "$GIT_URL/shop/$repository.git"
  push "$repository" Start
done
for namespace in preview fleet-local test; do
  kubectl -n "$namespace" create secret generic git "--from-literal=token=$GIT_TOKEN"
done

# Modules
apply tidegate-system keptn-config
apply preview deployer
apply outlet deployer
kubectl -n fleet-local label cluster local tidegate.io/environment=edge
apply fleet-local fleet
apply clusters clusters
apply test promotion
apply preview preview
apply outlet outlet
apply search lifecycle

# Workloads: each kind, a release that failed, earlier ones to roll back to, and a restart.
apply shop workloads
kubectl -n shop patch rollout/checkout --subresource=status --type=merge \
  --patch '{"status": {"observedGeneration": "1", "phase": "Healthy", "availableReplicas": 1}}'
cart shop 1.4.0
healthy shop deployment-cart registry.example.com/cart:1.4.0
cart shop 1.4.1
healthy shop deployment-cart registry.example.com/cart:1.4.1
cart shop-staging 1.4.3
healthy shop-staging deployment-cart registry.example.com/cart:1.4.3
kubectl -n shop-staging rollout restart deployment/cart
kubectl -n shop-staging rollout status deployment/cart
kubectl -n shop-staging apply -f - <<'JOB'
apiVersion: batch/v1
kind: Job
metadata: {name: broken}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {tidegate.io/simulate: fail}}
    spec:
      restartPolicy: Never
      containers: [{name: app, image: "registry.example.com/broken:1.0.0"}]
JOB
await shop-staging releasehistory/job-broken ".spec.releases[0].outcome=Failed"

# Promotion: one Bundle is verified, and the Subscription's waits at a pull request.
promote_to_test() { # BUNDLE
  await test "promotionstep/cart-$1-test" .status.state=HealthChecking
  pull gitops
  kubectl apply -k "$clones/gitops/environments/test"
  await test "promotionstep/cart-$1-test" .status.state=Verified
}
tidegate bundle create cart -n test --name first --image 127.0.0.1:9872/cart:1.4.1 --target test \
  --commit 4f2a9c1 --author ci
# Its first rollout fails, which the RollbackPolicy counts.
await test promotionstep/cart-first-test .status.state=HealthChecking
pull gitops
failing='{"spec": {"progressDeadlineSeconds": 1, "template": {"metadata": {"annotations": {"tidegate.io/simulate": "fail"}}}}}'
kubectl kustomize "$clones/gitops/environments/test" |
  kubectl patch --local -f - --type=merge --patch "$failing" -o yaml | kubectl apply -f -
await test rollbackpolicy/cart .status.consecutiveFailures
promote_to_test first
await test notificationhook/chat .status.lastSentAt
apply test subscription
await test subscription/cart .status.lastBundleCreated
bundle=$(kubectl -n test get subscription/cart -o 'jsonpath={.status.lastBundleCreated}')
promote_to_test "$bundle"
await test "promotionstep/cart-$bundle-live" .status.state=WaitingForMerge

# Apps: a second revision, and an operation that must not run again.
ready preview apps/catalog dse/basket cirunnerpool/basket
sed -i.bak s/catalog:1.0.0/catalog:1.1.0/ "$clones/apps/deploy/catalog.yaml" && rm "$clones"/apps/deploy/*.bak
push apps "Release 1.1.0"
tidegate app sync catalog -n preview
healthy preview deployment-catalog registry.example.com/catalog:1.1.0
tidegate app restart catalog -n preview
kubectl -n preview rollout status deployment/catalog
ready preview apps/catalog

# Fleet: the image scan commits, and a gate holds an update.
await store configmap/settings .data.cart=1.4.2
ready fleet-local gitrepo/store helmop/banner helmapp/footer
pull fleet
sed -i.bak s/till:1.0.0/till:2.0.0/ "$clones/fleet/till/till.yaml" && rm "$clones"/fleet/till/*.bak
push fleet "Release 2.0.0"
await fleet-local bundles.fleet.cattle.io/store-till ".status.held[0].count=1"
await clusters clusterregistration/berlin .status.granted=true

await search keptnapp/search .status.currentVersion
ready search keptnappversions --all
ready outlet apps/storefront dse/kiosk

# Gates close prod. An override lets one release through, and another stays open for one app.
apply platform-policies gates
await platform-policies metriccheck/error-rate .status.result=Pass
tidegate freeze -e prod --for 6h --name stocktake --reason Stocktake
kubectl -n platform-policies wait --timeout=120s --for=condition=Valid policygates --all
tidegate override -n shop --app shop --for 1h --reason INC-1
# The override reaches the webhook after the gates do.
for _ in {1..100}; do
  warnings=$(cart shop 1.4.2 --dry-run=server 2>&1) && [[ $warnings == *stocktake* ]] && break
done
cart shop 1.4.2 --as=on-call --as-group=system:masters
healthy shop deployment-cart registry.example.com/cart:1.4.2
kubectl -n shop rollout status deployment/cart
kubectl -n shop delete gateoverrides --all
tidegate override -n shop --app orders --gate stocktake --gate soak --for 5h --reason INC-2
await shop reports.openreports.io/tidegate .summary.fail=1

# The freeze holds an App's update and an environment's.
kubectl -n outlet patch apps/storefront --type=merge --patch '{"spec": {"source": {"image": {"tag": "1.1.0"}}}}'
kubectl -n outlet patch dse/kiosk --type=merge --patch '{"spec": {"deployment": {"replicas": 2}}}'
for object in apps/storefront dse/kiosk; do
  kubectl -n outlet wait --timeout=120s "$object" \
    '--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=HeldByGate'
done
