"use client";

import type { ApiToken, Application, CreatedApiToken, CreatedApplication } from "@rowtide/control/api-types";
import { BookOpen } from "lucide-react";
import type { ReactNode } from "react";
import { API_ROOT } from "../api/client.ts";
import { LinkButton } from "../ui/button.tsx";
import { Copyable } from "../ui/copyable.tsx";
import { Card, PageHeader } from "../ui/layout.tsx";
import { CredentialsCard } from "./credentials-card.tsx";

export function SettingsPage(): ReactNode {
  return (
    <>
      <PageHeader title="Settings" description="Access for scripts and other tools." />
      <Card
        title="API"
        description="These pages use only the public API, so a script can do all that they do."
        action={
          <LinkButton href="/reference" icon={BookOpen}>
            Read the reference
          </LinkButton>
        }
      >
        <div className="p-4">
          <Copyable
            label="command"
            text={`curl -H "Authorization: Bearer $TOKEN" ${location.origin}${API_ROOT}/connections`}
          />
        </div>
      </Card>
      <div className="grid grid-cols-1 items-start gap-5 @3xl:grid-cols-2">
        <CredentialsCard<ApiToken, CreatedApiToken>
          title="API tokens"
          description="A bearer token that lasts until you revoke it."
          noun="token"
          path="/tokens"
          idOf={({ tokenId }) => tokenId}
          secretsOf={({ token }) => ({ Token: token })}
        />
        <CredentialsCard<Application, CreatedApplication>
          title="Client credentials"
          description="An ID and a secret, for Airbyte's SDKs and Airflow operator."
          noun="client"
          path="/applications"
          idOf={({ applicationId }) => applicationId}
          detailOf={({ clientId }) => clientId}
          secretsOf={({ clientId, clientSecret }) => ({ "Client ID": clientId, "Client secret": clientSecret })}
        />
      </div>
    </>
  );
}
