// Sends commands to the program that serves this page.

const TOKEN_KEY = "token";

export class Failure extends Error {
  /** @param {Fault} fault */
  constructor(fault) {
    super(fault.message);
    this.fault = fault;
  }
}

/**
 * @param {unknown} error
 * @returns {Fault}
 */
export function faultOf(error) {
  return error instanceof Failure ? error.fault : { message: `the page has failed: ${error}`, hint: "Reload it." };
}

/** Moves a token out of the address, where it could be seen or bookmarked, into what only this tab can read. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get(TOKEN_KEY);
  if (token === null) return;
  sessionStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, "", "#/servers");
}

/**
 * Throws a `Failure` if the command fails as a whole.
 * @template {keyof Answers} Command
 * @param {Command} command
 * @param {object} members
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Command]>}
 */
export async function ask(command, members = {}, signal) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` };
  const body = JSON.stringify({ command, ...members });
  const response = await fetch("api", { method: "POST", headers, body, signal }).catch(() => {
    const fault = signal?.aborted
      ? { message: "the call is cancelled", hint: "It may have acted: check before repeating it." }
      : { message: "`chatloop-tools ui` does not answer", hint: "If it has ended, run it again." };
    throw new Failure(fault);
  });
  if (response.status === 401) {
    const hint = "Open the whole address that `chatloop-tools ui` has printed.";
    throw new Failure({ message: "this tab lacks the token", hint });
  }
  if (!response.ok) throw new Failure({ message: "the request is refused", hint: await response.text() });
  const answer = await response.json();
  if (answer.error) throw new Failure(answer.error);
  return answer;
}

/**
 * Runs a command on one server, and throws a `Failure` if that has failed.
 * @param {"start" | "stop" | "restart" | "diff" | "pin"} command
 * @param {string} id
 */
export async function operate(command, id) {
  const { results } = await ask(command, { id });
  const result = /** @type {OperationResult} */ (results.at(-1));
  // The error of a result that has not failed is the server's own, from before.
  const hasFailed = ["FAILED", "IDENTITY_UNCERTAIN", "DEADLINE_EXPIRED"].includes(result.outcome);
  if (hasFailed && result.error) throw new Failure(result.error);
  return result;
}
