import { setTimeout as sleep } from "node:timers/promises";
import { BODY_REPEATS, BULK_ROWS } from "./model.ts";

const BULK_BYTES = BULK_ROWS * BODY_REPEATS.bulk * 32;
/** Longer than any destination leaves between two commits. */
const COPY_PAUSE_MS = 1100;
const PAUSED_AT = 0.1;
/** Those of a few transactions on a continuous connection. */
const STREAMED_MESSAGES = 16;

export const FILES = ["local-json", "duckdb"];

export const choose = (choices, fraction) => choices[Math.floor(fraction * choices.length)];

/** Holds a running sync at a chosen moment, so that a fault finds it there. */
export class Moments {
  #installation;
  /** How many messages an undisturbed sync exchanges with each server that is behind a gate. */
  #messages = {};

  constructor(installation) {
    this.#installation = installation;
  }

  async measure(type, sync) {
    const { gates } = this.#installation;
    const parts = ["source", type].filter((part) => part in gates);
    for (const part of parts) this.#messages[part] = 0;
    for (const part of parts) void gates[part].holdAt(() => void this.#messages[part]++);
    await sync();
    for (const part of parts) gates[part].release();
  }

  /** Stops the sync at the step's moment. `reached` resolves there, and `release` lets it go on. */
  hold(fault, step, type, earlyInCopy) {
    const moment = fault.failpoint ? "failpoint" : choose(fault.moments, step.moment);
    const arm = () =>
      moment === "failpoint"
        ? this.#holdAtFailpoint(fault, step, type)
        : this.#holdAtGate(fault, moment, step.progress, type);
    if (!fault.copies) return arm();
    // So short a copy would not commit a part of itself, and so never be resumed, unless its source is slow.
    const pause = this.#holdAtGate(fault, "copy", PAUSED_AT, type);
    let hold = pause;
    const reached = pause.reached.then(async () => {
      await Promise.all([sleep(COPY_PAUSE_MS), earlyInCopy()]);
      if (!hold) return;
      pause.release();
      hold = arm();
      await hold.reached;
    });
    return {
      reached,
      release() {
        hold?.release();
        hold = null;
      },
    };
  }

  #holdAtFailpoint(fault, step, type) {
    const failpoint = fault.failpoint ?? step.failpoint;
    // Files are not committed several times in so short a job.
    const commitsOften = (fault.continuous || !FILES.includes(type)) && !failpoint.endsWith("publish");
    return this.#installation.holdAtFailpoint(failpoint, commitsOften ? choose([0, 0, 1, 2], step.progress) : 0);
  }

  #holdAtGate({ continuous }, moment, progress, type) {
    const { gates } = this.#installation;
    const part = moment === "destination" && type in gates ? type : "source";
    const gate = gates[part];
    const messages = continuous ? STREAMED_MESSAGES : this.#messages[part];
    // Later messages are likelier, since the first ones only sign in and look around.
    let left = moment === "copy" ? BULK_BYTES * progress : messages * Math.sqrt(progress);
    const reached = gate.holdAt((bytes) => {
      left -= moment === "copy" ? bytes.length : 1;
      return left < 0;
    });
    return { reached, release: gate.release };
  }
}
