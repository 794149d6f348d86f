export { ConnectionPage as default } from "../../../../connections/connection-page.tsx";
