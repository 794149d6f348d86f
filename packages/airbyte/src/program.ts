import { access, constants } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import {
  type Connector,
  type Finding,
  failedWith,
  passed,
  RowtideError,
  type RunContext,
  shortHash,
} from "@rowtide/core";
import type { SettingsKeeper } from "./keeper.ts";
import type { Role, Settings } from "./protocol.ts";
import { answerOf, ConnectorRun, type RunRequest } from "./run.ts";
import { secretsIn } from "./secrets.ts";
import type { Spec } from "./spec.ts";
import type { Testimony } from "./testimony.ts";
import { settingsFor } from "./validation.ts";

/** An executable in the connectors folder. */
export interface Installed {
  /** The file's name. */
  readonly type: string;
  readonly path: string;
  readonly spec: Spec;
}

export function describeInstalled(role: Role, { type, spec }: Installed): Connector<Settings> {
  const hash = shortHash(`${role} ${type}`, 30);
  return {
    type,
    title: type,
    description: `An Airbyte-protocol ${role} from the connectors folder.`,
    definitionId: hash.replace(/(.{8})(.{4})(.{3})(.{3})(.{12})/, "$1-$2-8$3-8$4-$5"),
    settings: settingsFor(spec.schema),
    schema: spec.schema,
  };
}

export async function requireExecutable(type: string, path: string): Promise<void> {
  await access(path, constants.X_OK).catch((cause) => {
    throw new RowtideError("CONNECTOR_MISSING", `The connector ${type} is not installed, or is not executable.`, {
      hint: `Put it at ${path} on every machine that runs Rowtide, and run chmod +x on it.`,
      cause,
    });
  });
}

/** An installed connector with its settings, which it may change as it runs. */
export class Program {
  readonly installed: Installed;
  private readonly keeper: SettingsKeeper | undefined;
  private settings: Settings;
  private storing: Promise<void> = Promise.resolve();

  constructor(installed: Installed, settings: Settings, keeper?: SettingsKeeper) {
    this.installed = installed;
    this.settings = settings;
    this.keeper = keeper;
  }

  async start(command: RunRequest["command"], files: RunRequest["files"], context?: RunContext): Promise<ConnectorRun> {
    const { type, path, spec } = this.installed;
    await requireExecutable(type, path);
    this.settings = (await this.keeper?.latest(this.settings)) ?? this.settings;
    return ConnectorRun.start({
      ...{ type, path, command, signal: context?.signal, log: context?.log },
      files: { config: JSON.stringify(this.settings), ...files },
      secrets: secretsIn(spec.schema, this.settings),
      onSettings: (changes, testimony) => this.update(changes, testimony),
    });
  }

  /** Never throws. */
  check(): Promise<Finding[]> {
    return this.askToCheck().then(
      () => [passed("CONNECTOR_CHECKED", `The connector ${this.installed.type} accepts the settings.`)],
      (error) => [failedWith(error)],
    );
  }

  private async askToCheck(): Promise<void> {
    const run = await this.start("check", {});
    await answerOf(run, "connection status", ({ connectionStatus: answer }) => {
      if (!answer || answer.status === "SUCCEEDED") return answer;
      const message = run.testimony.scrub(String(answer.message ?? "")) || "The connector's check failed.";
      throw new RowtideError("CONNECTOR_CHECK_FAILED", message, {
        hint: "Correct the settings as the connector says.",
      });
    });
  }

  private update(changes: Settings, testimony: Testimony): Promise<void> {
    const [before, after] = [this.settings, { ...this.settings, ...changes }];
    if (isDeepStrictEqual(before, after)) return Promise.resolve();
    this.settings = after;
    testimony.hide(secretsIn(this.installed.spec.schema, after));
    this.storing = this.storing.catch(() => {}).then(() => this.keeper?.keep(before, after));
    return this.storing;
  }
}
