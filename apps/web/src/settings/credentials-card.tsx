import { KeyRound } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, itemPath } from "../api/client.ts";
import { useChange, useList } from "../api/queries.ts";
import { Button } from "../ui/button.tsx";
import { DeleteButton } from "../ui/confirm.tsx";
import { Copyable } from "../ui/copyable.tsx";
import { Form, TextField } from "../ui/form.tsx";
import { Card, Empty } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { Notice } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";

interface Credential {
  readonly name: string;
  readonly createdAt: string;
}

interface CredentialsCardProps<Listed, Created> {
  readonly title: string;
  readonly description: string;
  readonly noun: string;
  readonly path: string;
  readonly idOf: (credential: Listed) => string;
  readonly detailOf?: (credential: Listed) => string;
  /** What is shown once, by label. */
  readonly secretsOf: (created: Created) => Readonly<Record<string, string>>;
}

export function CredentialsCard<Listed extends Credential, Created extends Listed>(
  props: CredentialsCardProps<Listed, Created>,
): ReactNode {
  const { title, description, noun, path, idOf, detailOf, secretsOf } = props;
  const [name, setName] = useState("");
  const list = useList<Listed>(path);
  const revoke = useChange((id: string) => api("DELETE", itemPath(path, id)));
  const create = useChange(() => api<Created>("POST", path, { name }));
  const { data: created } = create;
  const isUnrevoked = created && list.data?.some((listed) => idOf(listed) === idOf(created));
  return (
    <Card title={title} description={description}>
      <div className="space-y-4 border-b p-4">
        <Form
          error={create.error}
          onSubmit={() => create.mutate(undefined, { onSuccess: () => setName("") })}
          actions={
            <Button type="submit" busy={create.isPending}>
              Create {noun}
            </Button>
          }
        >
          <TextField
            label={`Name of a new ${noun}`}
            path={["name"]}
            placeholder="What will use it"
            value={name}
            onChange={setName}
          />
        </Form>
        {isUnrevoked && (
          <Notice tone="good" title="Copy this now. It is shown only once.">
            {Object.entries(secretsOf(created)).map(([label, secret]) => (
              <div key={label} className="space-y-1 pt-1">
                <p className="text-xs text-muted">{label}</p>
                <Copyable label={label} text={secret} />
              </div>
            ))}
          </Notice>
        )}
      </div>
      <Loaded query={list}>
        {(credentials) => (
          <>
            {credentials.length === 0 && <Empty icon={KeyRound} title={`No ${noun}s yet`} />}
            <PagedList items={credentials}>
              {(credential) => (
                <li key={idOf(credential)} className="flex items-center gap-3 px-4 py-3">
                  <div className="min-w-0 flex-1">
                    <p className="font-medium">{credential.name}</p>
                    <p className="text-xs text-muted">
                      Made <RelativeTime instant={credential.createdAt} />
                    </p>
                    <p className="font-mono text-xs text-muted">{detailOf?.(credential)}</p>
                  </div>
                  <DeleteButton
                    verb="Revoke"
                    label={`Revoke ${credential.name}`}
                    title={`Revoke ${credential.name}?`}
                    consequence={`Whatever uses this ${noun} loses its access at once. It cannot be brought back.`}
                    run={() => revoke.mutateAsync(idOf(credential))}
                  />
                </li>
              )}
            </PagedList>
          </>
        )}
      </Loaded>
    </Card>
  );
}
