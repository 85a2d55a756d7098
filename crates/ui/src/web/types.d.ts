// What the server's views give. Times are RFC 3339.

export type Tone = "idle" | "good" | "busy" | "held" | "bad";
export type Child = Node | string | number | false | null | undefined | Child[];

/** The first items of a list, and its length. */
export interface Capped<T> {
  items: T[];
  total: number;
}
export interface Paging {
  page: number;
  pages: number;
  total: number;
}

export interface Source {
  kind: string;
  resource: string;
  module: string | null;
  namespace: string;
  upstream: string | null;
  access: "loading" | "live" | "absent" | "refused" | "lost";
  cause?: string;
}

export interface Status {
  user: string;
  sources: Source[];
}

/** What a page is drawn from, beside its data. */
export interface Context {
  params: URLSearchParams;
  status: Status;
  /** Adds parameters to the address, which this page is not drawn from. */
  share(extra: Record<string, string>): void;
}

export interface Page {
  title(params: URLSearchParams): string;
  /** Set when the parameters belong in the link's fragment, which no server or proxy is sent. */
  usesFragment?: boolean;
  showsRecord?: boolean;
  /** Amends the parameters of a link that has just been opened. */
  open?(params: URLSearchParams): void;
  draw(context: Context): Promise<Child>;
}

export interface GateName {
  namespace: string;
  name: string;
}

export interface Finding extends GateName {
  message: string;
  notes: string[];
}

/** The decision on a release that has not been sent. */
export interface Forecast {
  closed: Finding[];
  /** The gates that need a fact which cannot be read. */
  unread: Finding[];
  /** The gates that read what only the manifest or its sender tells. */
  unsent: Finding[];
  overridden: Finding[];
  /** What else cannot be read, such as further gates. */
  hidden: string[];
  remedies: string[];
  opensAt: string | null;
}

export interface Ahead {
  from: string;
  version: string;
  step: "upgrade" | "first" | "retry" | "change";
}

export interface FirstRelease {
  namespace: string | null;
  kind: string;
  name: string;
  ahead: Ahead;
  next: Forecast | null;
}

export interface Count {
  total: number;
  /** Whether there may be more. */
  isCut: boolean;
}

/** How far the audit's Reports can be relied on. */
export interface Audit {
  isRead: boolean;
  isPartial: boolean;
  /** The controller's last heartbeat, if that is too old. */
  since: string | null;
}

export interface Workload {
  namespace: string;
  kind: string;
  name: string;
  version: string;
  tone: Tone;
  state: string;
  message: string;
  soakMinutes: number | null;
  ahead: Ahead | null;
  next: Forecast | null;
}

export interface Flow {
  kind: string;
  namespace: string;
  name: string;
  cluster: string;
  version: string;
  tone: Tone;
  state: string;
  message: string;
  url: string;
  phases: { title: string; state: string; tone: Tone }[];
  overrides: { gate: string; createdBy: string; reason: string }[];
}

export interface Cell {
  environment: string;
  workloads: Capped<Workload>;
  firstReleases: Capped<FirstRelease>;
  flows: Capped<Flow>;
  /** Where a release may wait that cannot be read, and whether one is known to. */
  unseenUpstream: { environment: string; hasNews: boolean } | null;
}

export interface Calendar {
  environment: string;
  namespace: string;
  timed: (GateName & { closed: [string, string | null][] })[];
  others: GateName[];
  isExempt: boolean;
  /** Of the gates that treat every release alike. */
  verdict: Forecast;
}

interface Listing {
  now: string;
  environments: string[];
  paging: Paging;
}

export interface Overview extends Listing {
  counts: Record<string, number>;
  columns: Capped<Calendar>;
  apps: { name: string; violations: Count; cells: Capped<Cell> }[];
}

export interface Violation {
  gateNamespace: string;
  gate: string;
  app: string;
  environment: string;
  kind: string;
  namespace: string;
  name: string;
  message: string;
}

export interface Exception {
  name: string;
  namespaces: string[];
  workloads: string[];
  reason: string;
  createdBy: string;
  expiresAt: string | null;
}

export interface Gate extends GateName {
  scope: string;
  mode: string;
  role: string;
  /** Null for all. */
  environments: string[] | null;
  spec: {
    expression?: string;
    validations?: { expression: string; message?: string }[];
    params?: object;
    message?: string;
    timezone?: string;
    variables?: { name: string; expression: string }[];
    match?: {
      kinds?: string[];
      namespaceSelector?: object;
      objectSelector?: object;
      operations?: string[];
      conditions?: { name: string; expression: string }[];
    };
    selector?: object;
    namespaceSelector?: object;
    apps?: string[];
  };
  /** The only ones that it covers, if it names them. */
  namespaces: string[] | null;
  invalid: string | null;
  unaudited: string | null;
  warnings: string[];
  open: boolean | null;
  until: string | null;
  reason: string;
  /** Why its state cannot be told. */
  unknown: string | null;
  /** Whether the controller has yet to see it as it is now. */
  isNew: boolean;
  exceptions: Capped<Exception>;
  blackouts: { name: string; reason: string; start: string; end: string | null }[];
  violationCount: Count;
  /** Those that the search asks for. */
  violations: Capped<Violation>;
}

export interface Override {
  namespace: string | null;
  environment?: string;
  app?: string | null;
  effects: { isForAll: boolean; opens: string[]; remarks: string[]; unknown: string[] };
  by: string | null;
  reason: string;
  until: string;
}

export interface Gates extends Listing {
  counts: Record<string, number>;
  gates: Gate[];
  omitted: number;
  unwatchedSince: string | null;
  overrides: Capped<Override>;
  calendars: Capped<Calendar>;
}

export interface Release {
  environment: string;
  namespace: string;
  workload: { kind: string; name: string };
  tone: Tone;
  state: string;
  record: {
    version: string;
    images: string[];
    releasedAt: string;
    releasedBy?: string;
    seeded?: boolean;
    message?: string;
    overrides?: { gate: string; createdBy: string; reason: string }[];
  };
}

export interface Deployment {
  at: string;
  failed: boolean;
  restoreSeconds: number | null;
}
export interface Stage {
  name: string;
  after: string[];
  flow: Flow | null;
}

export interface Pipeline {
  namespace: string;
  name: string;
  paused: boolean;
  stages: Stage[];
  bundles: Capped<{ name: string; version: string; createdAt: string; phase: string | null }>;
}

export interface Placed {
  environment: string;
  flow: Flow;
}

export interface App extends Listing {
  cells: Capped<Cell>;
  releases: Release[];
  /** The environment that the plots are of. */
  measured: string | null;
  lifecycles: Capped<Placed>;
  deliveries: Capped<Placed>;
  pipelines: Capped<Pipeline>;
  violationCount: Count;
  violations: Capped<Violation>;
}

export interface GateResult {
  name: string;
  scope: string;
  mode: string;
  result: "pass" | "fail" | "error" | "overridden" | "excepted" | "deferred" | "unknown" | "notApplicable";
  judged: boolean;
  denies: boolean;
  message: string;
  notes: string[];
  expression: string;
  readings: string[];
  opensAt: string | null;
  closesAt: string | null;
}

export interface Verdict {
  subject: string;
  environment: string;
  allowed: boolean;
  denied: boolean;
  hidden: string[];
  remedies: string[];
  /** Whether every enforced gate was seen, and gave an answer. */
  isWhole: boolean;
  opensAt: string | null;
  exemption: string | null;
  warnings: string[];
  gates: GateResult[];
}

export interface PlaygroundAnswer {
  at: string;
  user: { username: string; groups: string[] };
  verdicts: Verdict[];
  warnings: string[];
}

export type EntryType =
  | "release"
  | "denial"
  | "freeze"
  | "lift"
  | "override"
  | "revoke"
  | "approval"
  | "gate"
  | "gap";

export interface WaitingChange {
  namespace: string;
  kind: string;
  name: string;
  environment: string;
  user: string;
  at: string;
  gates: string[];
  command: string;
  diff: string[];
  isCut: boolean;
  approvers: string[];
  notes: string[];
  isRejected: boolean;
  isSuperseded: boolean;
}

export interface Approvals {
  changes: WaitingChange[];
  unread: number;
  namespaces: string[];
  problems: string[];
}

/** One entry of the record. */
export interface Entry {
  at: string;
  type: EntryType;
  user: string;
  environment: string;
  namespace: string;
  kind: string;
  name: string;
  images: string[];
  gates: string[];
  message: string;
  count: number;
  app?: string;
  version?: string;
  firstAt?: string;
  until?: string;
  overrides?: { gate: string; createdBy: string; reason: string }[];
  exceptions?: { gate: string; createdBy: string; reason: string }[];
  approvers?: string[];
  action?: "requested" | "approved" | "rejected" | "deleted";
  rollback?: boolean;
  annotations?: Record<string, string>;
  failedAt?: string;
  unconfirmed?: boolean;
}

/** Why the record cannot be shown. */
export interface Problem {
  problem: string;
}

export interface Activity {
  entries: Entry[];
  /** Where the next page starts. */
  older: string | null;
  /** Those that were read. None stands for all. */
  namespaces: string[];
  environments: string[];
  reachesBackTo: string;
}

export interface Figures {
  deployments: Deployment[];
  gaps: number;
}
