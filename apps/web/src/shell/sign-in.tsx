import type { Session } from "@rowtide/control/api-types";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { api } from "../api/client.ts";
import { SESSION_KEY } from "../api/queries.ts";
import { Button } from "../ui/button.tsx";
import { Copyable } from "../ui/copyable.tsx";
import { Form, TextField } from "../ui/form.tsx";
import { Doorstep } from "./brand.tsx";

function NewLinkCommand(): ReactNode {
  return (
    <div className="space-y-2">
      <p className="text-muted">This command prints a new one-time link:</p>
      <Copyable label="command" text="rowtide reset-password" />
      <p className="text-muted">Or, in a checkout:</p>
      <Copyable label="command for a checkout" text="npm run rowtide -- reset-password" />
    </div>
  );
}

export function LinkNeeded(): ReactNode {
  return (
    <Doorstep title="Open your one-time link">
      <p className="text-muted">
        The admin password is set through the link that Rowtide printed in its terminal when it started.
      </p>
      <NewLinkCommand />
    </Doorstep>
  );
}

export function SignIn({ hasExpired }: { readonly hasExpired: boolean }): ReactNode {
  const client = useQueryClient();
  const [password, setPassword] = useState("");
  const signIn = useMutation({
    mutationFn: () => api<Session>("POST", "/session", { password }),
    onSuccess: (session) => client.setQueryData(SESSION_KEY, session),
  });
  return (
    <Doorstep title="Sign in">
      {hasExpired && <p className="text-muted">Your session has ended. Sign in to carry on where you were.</p>}
      <Form
        error={signIn.error}
        onSubmit={signIn.mutate}
        actions={
          <Button type="submit" variant="primary" busy={signIn.isPending}>
            Sign in
          </Button>
        }
      >
        <TextField
          label="Admin password"
          path={["password"]}
          type="password"
          autoComplete="current-password"
          autoFocus
          value={password}
          onChange={setPassword}
        />
      </Form>
      <details className="space-y-2 border-t pt-4">
        <summary className="rounded text-muted">Forgot it?</summary>
        <NewLinkCommand />
      </details>
    </Doorstep>
  );
}
