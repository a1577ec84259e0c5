// What `POST /api` answers, as far as the page reads it, and the types that its modules share.

interface Fault {
  message: string;
  hint: string;
  stderr?: string;
}

interface Summary {
  calls: number;
  errors: number;
  p50Micros: number | null;
  p95Micros: number | null;
}

interface Savings {
  processes: number;
  bytes: number;
}

interface Sandbox {
  files: { read: string[]; write: string[] };
  network: "NONE" | "HOSTS" | "ALL";
  hosts: string[];
}

interface Server {
  toolId: string;
  source: "BUILTIN" | "REGISTERED" | "RUN" | "SHADOWED_RUN";
  state: string;
  startsOnCall: boolean;
  pids: number[];
  uptimeSeconds: number | null;
  memoryBytes: number | null;
  clients: number | null;
  users: { client: string | null; project: string | null }[];
  saved: Savings;
  traffic: Summary;
  sandbox: Sandbox | null;
  drifted: boolean;
  restartNeeded: boolean;
  error: Fault | null;
  notes: string[];
}

interface Diff {
  added: string[];
  removed: string[];
  changed: string[];
  text: string;
}

interface OperationResult {
  outcome: string;
  error: Fault | null;
  diff?: Diff;
}

interface Call {
  time: string;
  micros: number;
  failed: boolean;
  client: string | null;
  project: string | null;
  tool: string | null;
  method: string;
  name: string | null;
  outcome: string;
  code: number | null;
}

interface CallSelection {
  summary: Summary;
  periodSeconds: number;
  periods: Summary[];
  calls: Call[];
  tools: string[];
  clients: string[];
}

interface Cost {
  toolId: string;
  behindRun: boolean;
  estimatedTokens: number;
  toolCount: number;
  calls: number;
  neverCalled: string[];
}

interface ClientServer {
  client: string | null;
  file: string;
  name: string | null;
  project: string | null;
  outcome: string;
  share: string | null;
  reason: string | null;
  error: Fault | null;
}

/** A server wrote this, so any member may have any type. */
type Untrusted = Record<string, unknown>;

interface Answers {
  ps: { servers: Server[]; saved: Savings };
  calls: CallSelection;
  costs: { costs: Cost[]; callsSince: string | null };
  logs: { lines: { time: string | null; text: string }[]; events: ({ time: string; event: string } & Untrusted)[] };
  tools: { tools: ({ name: string } & Untrusted)[]; problems: Fault[] };
  call: { result: string };
  setup: { results: ClientServer[] };
  start: { results: OperationResult[] };
  stop: Answers["start"];
  restart: Answers["start"];
  diff: Answers["start"];
  pin: Answers["start"];
}

/** What `false`, `null` and `undefined` stand in the place of is left out. */
type Content = Node | string | false | null | undefined | Content[];

type Attributes = Record<string, string | number | boolean | undefined>;

interface View {
  title: string;
  content: Content;
  /** Asks for the view's data, and draws that. It is called again and again. */
  refresh(): Promise<void>;
}
