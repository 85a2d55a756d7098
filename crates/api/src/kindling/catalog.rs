//! How each type of dependency is run and reached.
//!
//! In a template, `{host}` is the Service's name, `{address}` adds its port, `{database}` is the
//! user's database number, and any other `{NAME}` is that setting, escaped for a URL.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum DependencyType {
    Postgres,
    Redis,
    Mysql,
    Mongodb,
    Rabbitmq,
    Minio,
    Elasticsearch,
    Kafka,
    Nats,
    Memcached,
    Cassandra,
    Consul,
    Vault,
    Influxdb,
    Jaeger,
}

pub struct Recipe {
    pub name: &'static str,
    pub repository: &'static str,
    /// Never `latest`: the next major version may not read its files, or take its settings.
    pub tag: &'static str,
    /// Where the server listens. The Service maps a dependency's `port` to it.
    pub port: i32,
    pub other_ports: &'static [(&'static str, i32)],
    pub args: &'static [&'static str],
    /// The server's variables that its Secret holds, with their defaults. `None` is generated.
    pub settings: &'static [(&'static str, Option<&'static str>)],
    /// The server's other variables, as templates.
    pub env: &'static [(&'static str, &'static str)],
    /// Where its volume is mounted.
    pub data: Option<&'static str>,
    /// The group that must own the volume, for an image that does not start as root.
    pub group: Option<i64>,
    /// The app's variable for the connection, and its template.
    pub url: (&'static str, &'static str),
    /// The app's other variables.
    pub extras: &'static [(&'static str, Extra)],
    /// How many numbered databases a shared instance hands out.
    pub databases: u8,
}

pub enum Extra {
    Setting(&'static str),
    Template(&'static str),
}

const USER: Option<&str> = Some("devuser");
const DATABASE: Option<&str> = Some("devdb");
const GENERATED: Option<&str> = None;

const PLAIN: Recipe = Recipe {
    name: "",
    repository: "",
    tag: "",
    port: 0,
    other_ports: &[],
    args: &[],
    settings: &[],
    env: &[],
    data: None,
    group: None,
    url: ("", ""),
    extras: &[],
    databases: 0,
};

impl DependencyType {
    pub const fn recipe(self) -> Recipe {
        match self {
            Self::Postgres => Recipe {
                name: "postgres",
                repository: "postgres",
                tag: "18",
                port: 5432,
                settings: &[
                    ("POSTGRES_USER", USER),
                    ("POSTGRES_PASSWORD", GENERATED),
                    ("POSTGRES_DB", DATABASE),
                ],
                // The image's own folder moved in version 18. This one suits every version.
                env: &[("PGDATA", "/pgdata")],
                data: Some("/pgdata"),
                url: (
                    "DATABASE_URL",
                    "postgres://{POSTGRES_USER}:{POSTGRES_PASSWORD}@{address}/{POSTGRES_DB}?sslmode=disable",
                ),
                ..PLAIN
            },
            Self::Redis => Recipe {
                name: "redis",
                repository: "redis",
                tag: "8.2",
                port: 6379,
                url: ("REDIS_URL", "redis://{address}/{database}"),
                databases: 16,
                ..PLAIN
            },
            Self::Mysql => Recipe {
                name: "mysql",
                repository: "mysql",
                tag: "8.4",
                port: 3306,
                settings: &[
                    ("MYSQL_USER", USER),
                    ("MYSQL_PASSWORD", GENERATED),
                    ("MYSQL_ROOT_PASSWORD", GENERATED),
                    ("MYSQL_DATABASE", DATABASE),
                ],
                data: Some("/var/lib/mysql"),
                url: (
                    "DATABASE_URL",
                    "mysql://{MYSQL_USER}:{MYSQL_PASSWORD}@{address}/{MYSQL_DATABASE}",
                ),
                ..PLAIN
            },
            Self::Mongodb => Recipe {
                name: "mongodb",
                repository: "mongo",
                tag: "8.0",
                port: 27017,
                settings: &[
                    ("MONGO_INITDB_ROOT_USERNAME", USER),
                    ("MONGO_INITDB_ROOT_PASSWORD", GENERATED),
                ],
                data: Some("/data/db"),
                url: (
                    "MONGO_URL",
                    "mongodb://{MONGO_INITDB_ROOT_USERNAME}:{MONGO_INITDB_ROOT_PASSWORD}@{address}",
                ),
                ..PLAIN
            },
            Self::Rabbitmq => Recipe {
                name: "rabbitmq",
                repository: "rabbitmq",
                tag: "3-management",
                port: 5672,
                other_ports: &[("management", 15672)],
                settings: &[
                    ("RABBITMQ_DEFAULT_USER", USER),
                    ("RABBITMQ_DEFAULT_PASS", GENERATED),
                    ("RABBITMQ_DEFAULT_VHOST", Some("/")),
                ],
                // To a strict client, a bare trailing slash names the empty virtual host.
                url: (
                    "AMQP_URL",
                    "amqp://{RABBITMQ_DEFAULT_USER}:{RABBITMQ_DEFAULT_PASS}@{address}/{RABBITMQ_DEFAULT_VHOST}",
                ),
                ..PLAIN
            },
            Self::Minio => Recipe {
                name: "minio",
                // MinIO publishes no image any more. This is a community build of the same server.
                repository: "pgsty/minio",
                tag: "RELEASE.2026-08-04T00-00-00Z",
                port: 9000,
                args: &["server", "/data"],
                settings: &[
                    ("MINIO_ROOT_USER", Some("minioadmin")),
                    ("MINIO_ROOT_PASSWORD", GENERATED),
                ],
                data: Some("/data"),
                url: ("S3_ENDPOINT", "http://{address}"),
                extras: &[
                    ("S3_ACCESS_KEY", Extra::Setting("MINIO_ROOT_USER")),
                    ("S3_SECRET_KEY", Extra::Setting("MINIO_ROOT_PASSWORD")),
                ],
                ..PLAIN
            },
            Self::Elasticsearch => Recipe {
                name: "elasticsearch",
                repository: "docker.elastic.co/elasticsearch/elasticsearch",
                tag: "8.12.0",
                port: 9200,
                env: &[
                    ("discovery.type", "single-node"),
                    ("xpack.security.enabled", "false"),
                    ("ES_JAVA_OPTS", "-Xms256m -Xmx256m"),
                ],
                data: Some("/usr/share/elasticsearch/data"),
                group: Some(1000),
                url: ("ELASTICSEARCH_URL", "http://{address}"),
                ..PLAIN
            },
            Self::Kafka => Recipe {
                name: "kafka",
                repository: "apache/kafka",
                tag: "4.1.0",
                port: 9092,
                env: &[
                    // Any 16 bytes in base64.
                    ("CLUSTER_ID", "dGlkZWdhdGUtc3RhZ2luZw"),
                    ("KAFKA_NODE_ID", "1"),
                    ("KAFKA_PROCESS_ROLES", "broker,controller"),
                    ("KAFKA_CONTROLLER_QUORUM_VOTERS", "1@localhost:9093"),
                    ("KAFKA_CONTROLLER_LISTENER_NAMES", "CONTROLLER"),
                    // The broker must reach itself without going through its own Service.
                    ("KAFKA_INTER_BROKER_LISTENER_NAME", "SELF"),
                    (
                        "KAFKA_LISTENERS",
                        "PLAINTEXT://:9092,CONTROLLER://:9093,SELF://:9094",
                    ),
                    (
                        "KAFKA_ADVERTISED_LISTENERS",
                        "PLAINTEXT://{address},SELF://localhost:9094",
                    ),
                    (
                        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP",
                        "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SELF:PLAINTEXT",
                    ),
                    ("KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR", "1"),
                    ("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1"),
                    ("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1"),
                    ("KAFKA_LOG_DIRS", "/var/lib/kafka/data"),
                ],
                data: Some("/var/lib/kafka/data"),
                group: Some(1000),
                url: ("KAFKA_BROKER_URL", "{address}"),
                ..PLAIN
            },
            Self::Nats => Recipe {
                name: "nats",
                repository: "nats",
                tag: "2.12",
                port: 4222,
                url: ("NATS_URL", "nats://{address}"),
                ..PLAIN
            },
            Self::Memcached => Recipe {
                name: "memcached",
                repository: "memcached",
                tag: "1.6",
                port: 11211,
                url: ("MEMCACHED_URL", "{address}"),
                ..PLAIN
            },
            Self::Cassandra => Recipe {
                name: "cassandra",
                repository: "cassandra",
                tag: "5",
                port: 9042,
                env: &[
                    ("CASSANDRA_CLUSTER_NAME", "DevCluster"),
                    ("CASSANDRA_DC", "dc1"),
                    // No other snitch reads the data centre's name.
                    ("CASSANDRA_ENDPOINT_SNITCH", "GossipingPropertyFileSnitch"),
                    ("MAX_HEAP_SIZE", "256M"),
                    ("HEAP_NEWSIZE", "64M"),
                ],
                data: Some("/var/lib/cassandra"),
                url: ("CASSANDRA_URL", "{address}"),
                ..PLAIN
            },
            Self::Consul => Recipe {
                name: "consul",
                repository: "hashicorp/consul",
                tag: "1.22",
                port: 8500,
                args: &["agent", "-dev", "-client=0.0.0.0"],
                url: ("CONSUL_HTTP_ADDR", "http://{address}"),
                ..PLAIN
            },
            Self::Vault => Recipe {
                name: "vault",
                repository: "hashicorp/vault",
                tag: "1.21",
                port: 8200,
                args: &["server", "-dev"],
                settings: &[("VAULT_DEV_ROOT_TOKEN_ID", GENERATED)],
                env: &[
                    ("VAULT_DEV_LISTEN_ADDRESS", "0.0.0.0:8200"),
                    ("SKIP_SETCAP", "true"),
                ],
                url: ("VAULT_ADDR", "http://{address}"),
                extras: &[("VAULT_TOKEN", Extra::Setting("VAULT_DEV_ROOT_TOKEN_ID"))],
                ..PLAIN
            },
            Self::Influxdb => Recipe {
                name: "influxdb",
                repository: "influxdb",
                tag: "2",
                port: 8086,
                settings: &[
                    ("DOCKER_INFLUXDB_INIT_USERNAME", USER),
                    ("DOCKER_INFLUXDB_INIT_PASSWORD", GENERATED),
                    ("DOCKER_INFLUXDB_INIT_ADMIN_TOKEN", GENERATED),
                    ("DOCKER_INFLUXDB_INIT_ORG", Some("devorg")),
                    ("DOCKER_INFLUXDB_INIT_BUCKET", Some("devbucket")),
                ],
                env: &[("DOCKER_INFLUXDB_INIT_MODE", "setup")],
                data: Some("/var/lib/influxdb2"),
                url: (
                    "INFLUXDB_URL",
                    "http://{DOCKER_INFLUXDB_INIT_USERNAME}:{DOCKER_INFLUXDB_INIT_PASSWORD}@{address}",
                ),
                extras: &[
                    ("INFLUXDB_ORG", Extra::Setting("DOCKER_INFLUXDB_INIT_ORG")),
                    (
                        "INFLUXDB_BUCKET",
                        Extra::Setting("DOCKER_INFLUXDB_INIT_BUCKET"),
                    ),
                    (
                        "INFLUXDB_TOKEN",
                        Extra::Setting("DOCKER_INFLUXDB_INIT_ADMIN_TOKEN"),
                    ),
                ],
                ..PLAIN
            },
            Self::Jaeger => Recipe {
                name: "jaeger",
                repository: "jaegertracing/all-in-one",
                tag: "1.76.0",
                port: 16686,
                other_ports: &[("otlp-grpc", 4317), ("otlp-http", 4318)],
                env: &[
                    ("COLLECTOR_OTLP_ENABLED", "true"),
                    // Some versions listen on loopback alone unless told otherwise.
                    ("COLLECTOR_OTLP_GRPC_HOST_PORT", "0.0.0.0:4317"),
                    ("COLLECTOR_OTLP_HTTP_HOST_PORT", "0.0.0.0:4318"),
                ],
                url: ("JAEGER_ENDPOINT", "http://{address}"),
                extras: &[(
                    "OTEL_EXPORTER_OTLP_ENDPOINT",
                    Extra::Template("http://{host}:4317"),
                )],
                ..PLAIN
            },
        }
    }
}

impl Recipe {
    pub fn is_setting(&self, variable: &str) -> bool {
        self.settings.iter().any(|(name, _)| *name == variable)
    }
}
