import { useRoute } from "../router";
import { lazy } from "../ui";

const Workflows = lazy(() => import("../editor"));

export function App() {
  const [, ...rest] = useRoute();
  return (
    <main style="height: 100dvh; overflow: auto">
      <Workflows path={rest.join("/")} />
    </main>
  );
}
