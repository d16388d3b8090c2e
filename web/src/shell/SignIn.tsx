import { KeyRound } from "lucide-preact";
import { refused, token } from "../api/client";
import { Button, Empty, Notice, useTitle } from "../ui";

/** Asks for the token, or for the whole address that holds it. */
export function SignIn({ wasRefused }: { wasRefused: boolean }) {
  useTitle("Sign in");
  const submit = (event: SubmitEvent & { currentTarget: HTMLFormElement }) => {
    event.preventDefault();
    const pasted = String(new FormData(event.currentTarget).get("token"));
    token.set(pasted.replace(/.*#token=/, "").trim());
    refused.set(false);
  };
  return (
    <main class="sign-in">
      <Empty icon={KeyRound} title="Open PromptScript">
        <p>
          Use the link that <code>promptscript serve</code> printed when it started, or paste it here.
        </p>
        <form class="stack" onSubmit={submit}>
          {wasRefused && <Notice tone="warn">The server did not accept that token.</Notice>}
          <label class="field">
            Link or token
            <input class="input" name="token" type="password" required pattern="[ -~]+" />
          </label>
          <Button type="submit" kind="primary">
            Continue
          </Button>
        </form>
      </Empty>
    </main>
  );
}
