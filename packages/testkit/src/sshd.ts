import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { ensureInstalled, giveTo, serverAccount, spawnTethered } from "@rowtide/programs";
import { untilServing } from "./eventually.ts";
import { installedProgram } from "./installed.ts";
import { killAll, processTree } from "./processes.ts";
import { freePort, LOOPBACK, temporaryFolder } from "./scratch.ts";

/** Shows one process other accounts than the machine's. It is for Linux, and only a test of passwords needs it. */
const NSS_WRAPPER = {
  title: "nss_wrapper",
  apt: "libnss-wrapper",
  find: () =>
    ["/usr/lib64", ...readdirSync("/usr/lib").map((name) => join("/usr/lib", name))]
      .map((folder) => join(folder, "libnss_wrapper.so"))
      .find((path) => existsSync(path)),
};

export interface SshKey {
  readonly path: string;
  readonly privateKey: string;
  readonly publicKey: string;
  readonly fingerprint: string;
}

export interface SshdOptions {
  /** Give the port of a stopped one to play a restart. */
  readonly port?: number;
  /** One new Ed25519 key unless given. */
  readonly hostKeys?: readonly SshKey[];
  /** The keys that may sign in: one new Ed25519 key unless given. */
  readonly userKeys?: readonly SshKey[];
  /** Lets the user sign in with this password too. */
  readonly password?: string;
  /** More lines of sshd_config, which win over the usual ones. */
  readonly config?: readonly string[];
}

export interface Sshd {
  readonly port: number;
  readonly hostKeys: readonly SshKey[];
  readonly userKeys: readonly SshKey[];
  readonly fingerprint: string;
  /** A `tunnel_method` with the first user key, and the first host key pinned. */
  readonly tunnel: Readonly<Record<string, string | number>>;
  log(): string;
  /** Ends its sessions too. */
  stop(): Promise<void>;
}

/** `options` are ssh-keygen's. */
export function makeSshKey(type: string = "ed25519", ...options: readonly string[]): SshKey {
  const path = join(temporaryFolder(), "key");
  execFileSync("ssh-keygen", ["-q", "-t", type, "-N", "", "-f", path, ...options]);
  const fingerprint = execFileSync("ssh-keygen", ["-lf", `${path}.pub`], { encoding: "utf8" }).split(" ")[1]!;
  return { path, privateKey: readFileSync(path, "utf8"), publicKey: readFileSync(`${path}.pub`, "utf8"), fingerprint };
}

/**
 * OpenSSH's server on loopback, which forwards to loopback alone and runs no command. It is never root, so it admits
 * only the account that it runs as, and needs nothing outside its own folder.
 */
export async function startSshd(options: SshdOptions = {}): Promise<Sshd> {
  const program = await installedProgram("sshd");
  const { hostKeys = [makeSshKey()], userKeys = [makeSshKey()], password, port = await freePort() } = options;
  const account = serverAccount();
  const { uid, gid } = account ?? userInfo();
  const user = execFileSync("id", ["-un"], { ...account, encoding: "utf8" }).trim();
  const folder = temporaryFolder();
  chmodSync(folder, 0o755);
  const write = (name: string, lines: readonly string[]): string => {
    writeFileSync(join(folder, name), `${lines.join("\n")}\n`, { mode: 0o600 });
    giveTo(account, join(folder, name));
    return join(folder, name);
  };
  const authorized = userKeys.map(({ publicKey }) => publicKey);
  const config = write("sshd_config", [
    ...(options.config ?? []),
    ...hostKeys.map(({ privateKey }, index) => `HostKey ${write(`host_key_${index}`, [privateKey.trim()])}`),
    `AuthorizedKeysFile ${write("authorized_keys", authorized)}`,
    `ListenAddress ${LOOPBACK}:${port}`,
    `PasswordAuthentication ${password ? "yes" : "no"}`,
    `PermitOpen ${LOOPBACK}:* localhost:*`,
    ...["KbdInteractiveAuthentication no", "StrictModes no", "MaxSessions 0", "PidFile none", "LogLevel VERBOSE"],
  ]);
  const hash = password && execFileSync("openssl", ["passwd", "-6", "-stdin"], { input: password, encoding: "utf8" });
  const env = hash
    ? {
        LD_PRELOAD: await ensureInstalled(NSS_WRAPPER),
        NSS_WRAPPER_PASSWD: write("passwd", [`${user}:${hash.trim()}:${uid}:${gid}::${folder}:/bin/sh`]),
        NSS_WRAPPER_GROUP: write("group", [`${user}:x:${gid}:`]),
      }
    : {};
  const server = spawnTethered([program, "-D", "-e", "-f", config], {
    ...account,
    env,
    cwd: "/",
    orphanSignal: "KILL",
  });
  await untilServing(server, () => server.output().includes("Server listening"));
  const { fingerprint } = hostKeys[0]!;
  return {
    ...{ port, hostKeys, userKeys, fingerprint, log: server.output },
    tunnel: {
      ...{ tunnel_method: "SSH_KEY_AUTH", tunnel_host: LOOPBACK, tunnel_port: port, tunnel_user: user },
      ...{ ssh_key: userKeys[0]!.privateKey, tunnel_host_key: fingerprint },
    },
    async stop(): Promise<void> {
      const sessions = server.isRunning() ? processTree(server.pid).filter(({ pid }) => pid !== server.pid) : [];
      await server.stop("SIGKILL");
      killAll(sessions);
    },
  };
}
