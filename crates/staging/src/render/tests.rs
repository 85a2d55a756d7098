use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::instance::{Instance, LiveState};
use super::sharing::join;
use super::{Data, PodSettings};
use crate::error::Error;
use tidegate_api::kindling::{Dependency, DevStagingEnvironment};

fn instance(dependency: Value, found: &LiveState) -> Result<Instance, Error> {
    let dependency: Dependency = serde_json::from_value(dependency).unwrap();
    Instance::new("db".into(), &dependency, found, || "new".into())
}

fn secret(instance: &Instance) -> Data {
    let data: Data =
        serde_json::from_value(instance.objects("app", PodSettings::default())[0]["data"].take())
            .unwrap();
    let text =
        |encoded: String| String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    Data::from_iter(data.into_iter().map(|(key, value)| (key, text(value))))
}

#[test]
fn every_type_gives_its_variables() {
    let table = "
        postgres DATABASE_URL=postgres://devuser:new@db:5432/devdb?sslmode=disable
        mysql DATABASE_URL=mysql://devuser:new@db:3306/devdb
        mongodb MONGO_URL=mongodb://devuser:new@db:27017
        redis REDIS_URL=redis://db:6379/0
        rabbitmq AMQP_URL=amqp://devuser:new@db:5672/%2F
        minio S3_ENDPOINT=http://db:9000 S3_ACCESS_KEY=minioadmin S3_SECRET_KEY=new
        elasticsearch ELASTICSEARCH_URL=http://db:9200
        kafka KAFKA_BROKER_URL=db:9092
        nats NATS_URL=nats://db:4222
        memcached MEMCACHED_URL=db:11211
        cassandra CASSANDRA_URL=db:9042
        consul CONSUL_HTTP_ADDR=http://db:8500
        vault VAULT_ADDR=http://db:8200 VAULT_TOKEN=new
        influxdb INFLUXDB_URL=http://devuser:new@db:8086 INFLUXDB_ORG=devorg INFLUXDB_BUCKET=devbucket INFLUXDB_TOKEN=new
        jaeger JAEGER_ENDPOINT=http://db:16686 OTEL_EXPORTER_OTLP_ENDPOINT=http://db:4317";
    for line in table.trim().lines() {
        let (type_, wanted) = line.trim().split_once(' ').unwrap();
        let instance = instance(json!({"type": type_}), &LiveState::default()).unwrap();
        let dependency: Dependency = serde_json::from_value(json!({"type": type_})).unwrap();
        let image = dependency.image();
        let (_, tag) = image.rsplit_once(':').unwrap();
        assert!(
            tag.contains(|c: char| c.is_ascii_digit()),
            "{image} has no version"
        );
        let (secret, variable) = (secret(&instance), wanted.split('=').next().unwrap());
        let variables = instance.app_variables(variable, 0);
        assert!(!json!(variables).to_string().contains("new"), "{type_}");
        let found = variables.iter().map(|variable| {
            let value = match variable["valueFrom"]["secretKeyRef"]["key"].as_str() {
                Some(key) => &secret[key],
                None => variable["value"].as_str().unwrap(),
            };
            format!("{}={value}", variable["name"].as_str().unwrap())
        });
        assert_eq!(Vec::from_iter(found).join(" "), wanted);
    }
}

#[test]
fn settings_are_escaped_in_the_url_and_outlast_the_spec() {
    let env = json!([{"name": "POSTGRES_PASSWORD", "value": "a@b/{POSTGRES_USER} é"}]);
    let first = instance(
        json!({"type": "postgres", "env": env}),
        &LiveState::default(),
    )
    .unwrap();
    assert_eq!(
        secret(&first)["CONNECTION_URL"],
        "postgres://devuser:a%40b%2F%7BPOSTGRES_USER%7D%20%C3%A9@db:5432/devdb?sslmode=disable"
    );
    let mut found = LiveState {
        stored: secret(&first),
        has_claim: true,
        ..LiveState::default()
    };
    let second = instance(json!({"type": "postgres"}), &found).unwrap();
    assert_eq!(
        second.objects("app", PodSettings::default()),
        first.objects("app", PodSettings::default())
    );

    found.stored.remove("POSTGRES_PASSWORD");
    let lost = instance(json!({"type": "postgres"}), &found).err().unwrap();
    assert_eq!(lost.reason(), Some("CredentialsLost"));
}

#[test]
fn a_server_keeps_the_default_image_that_it_began_with() {
    let image = |dependency: Value, running: &str| {
        let found = LiveState {
            deployment: json!({"spec": {"template": {"spec": {"containers": [{"image": running}]}}}}),
            ..LiveState::default()
        };
        let mut objects = instance(dependency, &found)
            .unwrap()
            .objects("app", PodSettings::default());
        objects.pop().unwrap()["spec"]["template"]["spec"]["containers"][0]["image"].take()
    };
    let minio = "quay.io/minio/minio:RELEASE.2025-09-07T16-13-09Z";
    assert_eq!(image(json!({"type": "minio"}), minio), minio);
    assert_eq!(
        image(json!({"type": "redis"}), "redis:latest"),
        "redis:latest"
    );
    assert_eq!(image(json!({"type": "redis"}), "redis:7"), "redis:8.2");
    assert_eq!(
        image(json!({"type": "redis", "version": "7"}), "redis:latest"),
        "redis:7"
    );
}

#[test]
fn kafka_advertises_the_port_of_its_service() {
    let kafka = instance(
        json!({"type": "kafka", "port": 19092}),
        &LiveState::default(),
    )
    .unwrap();
    let objects = json!(kafka.objects("app", PodSettings::default())).to_string();
    assert!(objects.contains("PLAINTEXT://db:19092,"), "{objects}");
    assert!(objects.contains(r#""port":19092,"targetPort":9092"#));
}

fn user(name: &str, day: u8, dependency: Value) -> DevStagingEnvironment {
    let mut shared = json!({"type": "redis", "shared": true, "sharedKey": "k"});
    json_patch::merge(&mut shared, &dependency);
    let created = format!("2026-01-{day:02}T00:00:00Z");
    tidegate_api::parse(&json!({
        "metadata": {"name": name, "creationTimestamp": created},
        "spec": {"deployment": {"image": "a", "port": 1}, "service": {"port": 1}, "dependencies": [shared]},
    }))
    .unwrap()
}

/// Joins, stores the record, and gives the database or the conflict.
fn joins(
    user: &DevStagingEnvironment,
    others: &[&DevStagingEnvironment],
    stored: &mut Data,
) -> Result<u8, Error> {
    let share = join(
        user,
        &user.spec.dependencies[0],
        others,
        stored,
        &Value::Null,
    )?;
    *stored = share.record;
    Ok(share.database)
}

#[test]
fn the_running_description_holds_until_no_one_gives_it() {
    let old = user("old", 1, json!({"version": "7"}));
    let new = user("new", 2, json!({"image": "redis:8", "port": 6379}));
    let stored = &mut Data::new();
    let conflict = joins(&new, &[&old], stored).unwrap_err().to_string();
    assert!(
        conflict.starts_with(
            "shared-k follows the environment old, which differs in image or version;"
        )
    );

    joins(&new, &[], stored).unwrap();
    assert!(
        joins(&old, &[&new], stored)
            .unwrap_err()
            .to_string()
            .contains("environment new")
    );
    joins(
        &user("same", 3, json!({"version": "8"})),
        &[&old, &new],
        stored,
    )
    .unwrap();
    joins(&old, &[], stored).unwrap();

    let other_type = user("nats", 1, json!({"type": "nats"}));
    let conflict = joins(&other_type, &[], stored).unwrap_err().to_string();
    assert!(conflict.contains("is not of the type nats"), "{conflict}");
}

#[test]
fn no_two_users_get_one_database() {
    let users = Vec::from_iter((0..17).map(|n| user(&format!("app-{n}"), 1, json!({}))));
    let (all, stored) = (Vec::from_iter(&users), &mut Data::new());
    let mut numbers = || {
        Vec::from_iter(
            all[..16]
                .iter()
                .map(|user| joins(user, &all, stored).unwrap()),
        )
    };
    let mut first = numbers();
    assert_eq!(numbers(), first);
    let full = joins(all[16], &all, stored).unwrap_err().to_string();
    assert!(full.contains("all its 16 databases"), "{full}");
    assert_eq!(joins(all[16], &all[1..], stored).unwrap(), first[0]);
    first.sort_unstable();
    assert_eq!(first, Vec::from_iter(0..16));
}
