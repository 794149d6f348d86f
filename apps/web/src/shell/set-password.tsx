"use client";

import type { Session } from "@rowtide/control/api-types";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useRouter } from "next/navigation";
import { type ReactNode, useState, useSyncExternalStore } from "react";
import { api, refuseInvalid } from "../api/client.ts";
import { SESSION_KEY } from "../api/queries.ts";
import { Button } from "../ui/button.tsx";
import { Form, TextField } from "../ui/form.tsx";
import { Link } from "../ui/link.tsx";
import { Doorstep } from "./brand.tsx";
import { LinkNeeded } from "./sign-in.tsx";

function onHashChange(notify: () => void): () => void {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}

export function SetPassword(): ReactNode {
  const hash = useSyncExternalStore(
    onHashChange,
    () => location.hash,
    () => null,
  );
  if (hash === null) return null;
  const token = new URLSearchParams(hash.slice(1)).get("token");
  return token ? <PasswordForm token={token} /> : <LinkNeeded />;
}

function PasswordForm({ token }: { readonly token: string }): ReactNode {
  const client = useQueryClient();
  const router = useRouter();
  const [password, setPassword] = useState("");
  const [repeated, setRepeated] = useState("");
  const setUp = useMutation({
    mutationFn: () => {
      refuseInvalid(password === repeated ? [] : [{ path: ["repeated"], message: "The two passwords differ" }]);
      return api<Session>("POST", "/session/setup", { token, password });
    },
    onSuccess: (session) => {
      client.setQueryData(SESSION_KEY, session);
      router.replace("/");
    },
  });
  const secret = { type: "password", autoComplete: "new-password" };
  return (
    <Doorstep title="Choose the admin password">
      <Form
        error={setUp.error}
        onSubmit={setUp.mutate}
        actions={
          <>
            <Button type="submit" variant="primary" busy={setUp.isPending || setUp.isSuccess}>
              Set password
            </Button>
            <Link href="/" className="link ml-auto">
              I have one already
            </Link>
          </>
        }
      >
        <TextField
          label="New password"
          path={["password"]}
          description="At least 8 characters."
          autoFocus
          value={password}
          onChange={setPassword}
          {...secret}
        />
        <TextField label="Repeat it" path={["repeated"]} value={repeated} onChange={setRepeated} {...secret} />
      </Form>
    </Doorstep>
  );
}
