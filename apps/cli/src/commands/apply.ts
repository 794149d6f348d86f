import type { Definitions } from "@rowtide/control/api-types";
import { counted } from "@rowtide/engine";
import { YamlFile } from "../project/document.ts";
import { installedTypes } from "../project/installed.ts";
import { type Connection, type Entry, type Project, readProject } from "../project/project.ts";
import type { View } from "../project/views.ts";
import { type Change, planSteps, refusalOf, type Step } from "../remote/plan.ts";
import { Refused, Server, type ServerOptions } from "../remote/server.ts";
import { exitCodeOf } from "../terminal/exit-codes.ts";
import { describeFault, faultOf, type Invocation, type Outcome } from "../terminal/invoke.ts";

const STREAMS_SHOWN = 10;

export interface ApplyOptions extends ServerOptions {
  readonly file: string;
  readonly dryRun?: boolean;
  readonly prune?: boolean;
}

function describe({ action, kind, name, fields = [], streams }: Change, dryRun: boolean): string {
  const lines = Object.entries(streams ?? {})
    .filter(([, names]) => names.length > 0)
    .map(([how, names]) => {
      const more = names.length > STREAMS_SHOWN ? ` and ${names.length - STREAMS_SHOWN} more` : "";
      return `\n  streams ${how}: ${names.slice(0, STREAMS_SHOWN).join(", ")}${more}`;
    });
  const verb = dryRun ? `Would ${action}` : `${action[0]!.toUpperCase()}${action.slice(1)}d`;
  return `${verb} ${kind} ${name}${fields.length > 0 ? ` (${fields.join(", ")})` : ""}${lines.join("")}`;
}

/** The fields that name other entries by their ids, which the steps before have settled. */
function referencesOf({ change: { kind, action }, entry }: Step, steps: readonly Step[]): object {
  const idOf = (other: Entry): string | undefined => steps.find((step) => step.entry === other)?.change.id;
  if (kind === "view")
    return { inputs: (entry as View).inputs.map(({ source, ...input }) => ({ sourceId: idOf(source), ...input })) };
  if (kind !== "connection" || action !== "create") return {};
  const { source, destination } = entry as Connection;
  return { sourceId: idOf(source), destinationId: idOf(destination) };
}

async function take(server: Server, project: Project, step: Step, steps: readonly Step[]): Promise<void> {
  const { change, entry } = step;
  const { action, kind, id } = change;
  const body = entry && { ...step.body, ...referencesOf(step, steps) };
  const edit = kind === "connection" || kind === "view" ? "PATCH" : "PUT";
  try {
    if (action === "create")
      change.id = (await server.call<Record<string, string>>("POST", `/${kind}s`, body))[`${kind}Id`];
    else await server.call(action === "delete" ? "DELETE" : edit, `/${kind}s/${id}`, body);
  } catch (error) {
    throw entry && error instanceof Refused ? refusalOf(project, entry, error) : error;
  }
}

/** Makes the server match the file. All of it is checked before any of it is saved. */
export async function apply({ terminal, signal }: Invocation, options: ApplyOptions): Promise<Outcome> {
  const { dryRun = false, prune = false } = options;
  const file = await YamlFile.read(options.file);
  const server = new Server(options, signal);
  const installed = await installedTypes(
    file,
    process.env,
    async (role) => (await server.call<Definitions>("GET", "/definitions"))[`${role}s`],
  );
  const project = readProject(file, process.env, false, installed);
  const steps = await planSteps(server, project, prune);
  const withAction = (action: Change["action"]): Change[] =>
    steps.map(({ change }) => change).filter((change) => change.action === action);
  const brief = ({ kind, name, id }: Change): Omit<Change, "action"> => ({ kind, name, id });
  const changes: Change[] = [];
  const notInFile = (prune ? [] : withAction("delete")).map(brief);
  const result = { dryRun, changes, unchanged: withAction("none").map(brief), notInFile };
  for (const step of steps) {
    if (step.change.action === "none" || (step.change.action === "delete" && !prune)) continue;
    try {
      if (!dryRun) await take(server, project, step, steps);
    } catch (thrown) {
      const error = faultOf(thrown);
      terminal.note(`${describeFault(error)}\nThe changes listed above were made. Apply again for the rest.`);
      return { result: { ...result, error }, exitCode: exitCodeOf(thrown) };
    }
    changes.push(step.change);
    terminal.say(describe(step.change, dryRun));
  }
  for (const { kind, name } of notInFile)
    terminal.say(`Kept ${kind} ${name}, which is not in the file. --prune deletes it.`);
  const made = dryRun ? "to make. This was a dry run" : "made";
  terminal.say(changes.length > 0 ? `${counted(changes.length, "change")} ${made}.` : "No changes.");
  return { result };
}
