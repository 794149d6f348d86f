"use client";

import { Activity, type PropsWithChildren, type ReactNode, Suspense, useState } from "react";
import { useSession } from "../api/queries.ts";
import { Loaded } from "../ui/loaded.tsx";
import { Doorstep } from "./brand.tsx";
import { Sidebar } from "./sidebar.tsx";
import { LinkNeeded, SignIn } from "./sign-in.tsx";

/** The frame of every page that needs a session. */
export function Console({ children }: PropsWithChildren): ReactNode {
  const session = useSession();
  const [wasSignedIn, setWasSignedIn] = useState(false);
  if (!session.data) {
    return (
      session.isError && (
        <Doorstep title="Cannot reach Rowtide">
          <Loaded query={session}>{() => null}</Loaded>
        </Doorstep>
      )
    );
  }
  const { signedIn, setupRequired } = session.data;
  if (signedIn && !wasSignedIn) setWasSignedIn(true);
  return (
    <>
      {!signedIn && (setupRequired ? <LinkNeeded /> : <SignIn hasExpired={wasSignedIn} />)}
      {wasSignedIn && (
        // When a session expires the page is only hidden, so what was typed is still there after signing in.
        <Activity mode={signedIn ? "visible" : "hidden"}>
          <div className="min-h-dvh lg:flex">
            <a href="#content" className="panel fixed top-2 left-2 z-50 px-3 py-2 not-focus:sr-only">
              Skip to content
            </a>
            <aside className="shrink-0 border-b bg-surface lg:w-56 lg:border-r lg:border-b-0">
              <Sidebar />
            </aside>
            <main id="content" className="@container mx-auto w-full max-w-6xl min-w-0 space-y-5 p-4 pb-12 sm:p-8">
              <Suspense>{children}</Suspense>
            </main>
          </div>
        </Activity>
      )}
    </>
  );
}
