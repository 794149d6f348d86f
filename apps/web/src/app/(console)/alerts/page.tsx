export { AlertsPage as default } from "../../../monitoring/alerts-page.tsx";
