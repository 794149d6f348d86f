"use client";

import { keepPreviousData, MutationCache, QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { ThemeProvider } from "next-themes";
import { type PropsWithChildren, type ReactNode, useState } from "react";
import { ApiError } from "../api/client.ts";
import { SESSION_KEY } from "../api/queries.ts";

function createQueryClient(): QueryClient {
  const onError = (error: Error): void => {
    if (error instanceof ApiError && error.status === 401) void client.invalidateQueries({ queryKey: SESSION_KEY });
  };
  // The server is often on the same computer, and then answers while the browser believes itself offline.
  const networkMode = "always";
  const client = new QueryClient({
    queryCache: new QueryCache({ onError }),
    mutationCache: new MutationCache({ onError }),
    defaultOptions: {
      // The placeholder keeps a list on show while it is paged, and a form alive while the user signs in again.
      queries: { networkMode, retry: false, placeholderData: keepPreviousData },
      mutations: { networkMode },
    },
  });
  return client;
}

export function Providers({ children }: PropsWithChildren): ReactNode {
  const [client] = useState(createQueryClient);
  return (
    <ThemeProvider enableColorScheme={false} disableTransitionOnChange>
      <QueryClientProvider client={client}>{children}</QueryClientProvider>
    </ThemeProvider>
  );
}
