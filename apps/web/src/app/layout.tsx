import { GeistMono } from "geist/font/mono";
import { GeistSans } from "geist/font/sans";
import type { PropsWithChildren, ReactNode } from "react";
import { Providers } from "../shell/providers.tsx";
import "./globals.css";

export default function RootLayout({ children }: PropsWithChildren): ReactNode {
  return (
    // The theme's script sets an attribute here before React starts.
    <html lang="en" className={`${GeistSans.variable} ${GeistMono.variable}`} suppressHydrationWarning>
      <body>
        <title>Rowtide</title>
        <Providers>{children}</Providers>
      </body>
    </html>
  );
}
