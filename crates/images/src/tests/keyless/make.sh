#!/usr/bin/env bash
# Writes a private Sigstore's trusted_root.json, and a keyless bundle that it vouches for.
# They never expire, as a certificate is judged at the bundle's timestamp. No private key is kept.
set -euo pipefail
out=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

certify() { # NAME SUBJECT EXTENSION...
  local name=$1 subject=$2 arguments=()
  shift 2
  for extension in "$@"; do arguments+=(-addext "$extension"); done
  [ "$name" = ca ] || arguments+=(-CA ca.pem -CAkey ca.key -addext "basicConstraints=critical,CA:FALSE")
  openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
    -keyout "$name.key" -out "$name.pem" -subj "$subject" "${arguments[@]}" 2>/dev/null
}
der() { openssl x509 -in "$1.pem" -outform der | base64 -w0; }

certify ca /CN=root basicConstraints=critical,CA:TRUE keyUsage=critical,keyCertSign
certify tsa /CN=timestamps extendedKeyUsage=critical,timeStamping keyUsage=critical,digitalSignature
certify signer /CN=signer extendedKeyUsage=codeSigning keyUsage=critical,digitalSignature \
  subjectAltName=critical,URI:https://git.example/shop/cart/release.yaml@refs/heads/main \
  1.3.6.1.4.1.57264.1.8=ASN1:UTF8String:https://issuer.example

type=application/vnd.in-toto+json
statement='{"_type":"https://in-toto.io/Statement/v1","subject":[{"digest":{"sha256":"'$(printf 'a%.0s' {1..64})'"}}],"predicateType":"https://sigstore.dev/cosign/sign/v1"}'
printf 'DSSEv1 %s %s %s %s' ${#type} $type ${#statement} "$statement" | openssl dgst -sha256 -sign signer.key >signature

printf '%s\n' '[tsa]' 'default_tsa=own' '[own]' 'serial=serial' 'signer_cert=tsa.pem' 'signer_key=tsa.key' \
  'signer_digest=sha256' 'default_policy=1.2.3.4' 'digests=sha256' 'ess_cert_id_alg=sha256' >tsa.cnf
echo 01 >serial
openssl ts -query -data signature -sha256 -cert -out query 2>/dev/null
openssl ts -reply -config tsa.cnf -queryfile query -out timestamp 2>/dev/null

cat >"$out/bundle.json" <<JSON
{
  "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
  "verificationMaterial": {
    "certificate": { "rawBytes": "$(der signer)" },
    "timestampVerificationData": { "rfc3161Timestamps": [{ "signedTimestamp": "$(base64 -w0 timestamp)" }] }
  },
  "dsseEnvelope": {
    "payloadType": "$type",
    "payload": "$(printf %s "$statement" | base64 -w0)",
    "signatures": [{ "sig": "$(base64 -w0 signature)" }]
  }
}
JSON
authority() { # NAME CERTIFICATES
  echo "{ \"subject\": { \"organization\": \"example\", \"commonName\": \"$1\" }, \"uri\": \"https://$1.example\", \"validFor\": { \"start\": \"2020-01-01T00:00:00Z\" }, \"certChain\": { \"certificates\": [$2] } }"
}
root="{ \"rawBytes\": \"$(der ca)\" }"
cat >"$out/trusted_root.json" <<JSON
{
  "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
  "certificateAuthorities": [$(authority root "$root")],
  "timestampAuthorities": [$(authority timestamps "{ \"rawBytes\": \"$(der tsa)\" }, $root")]
}
JSON
