#!/usr/bin/env bash
# From a spreadsheet of tickets to an order-proof router: examples/router.sh examples/tickets.csv MODEL
# It needs the `serve` extra and curl. The tickets in tickets.csv are model-written and model-labelled.
set -euo pipefail
question="Which team handles this ticket?"
sheet=("$1" --field state=Message --field answer=Team --question "$question")
url=http://127.0.0.1:${PORT:=8123}

anyorder inspect "${sheet[@]}"
anyorder evaluate "${sheet[@]}" --model "$2" --methods raw,fast --fresh 2 --out results

# With the same layout, question and names, the server reads the prompts that were just evaluated.
anyorder serve --model "$2" --layout menu_first --port "$PORT" &
server=$!
trap 'kill $server; wait' EXIT
until curl -sf "$url/health" >/dev/null; do kill -0 $server; sleep 1; done

for teams in '"billing": null, "delivery": null, "account": null' '"account": null, "delivery": null, "billing": null'; do
  curl -sS --fail-with-body -w '\n' "$url/v1/systemone" -H 'Content-Type: application/json' -d '{
    "model": "any", "state": "I was charged twice for one order.",
    "questions": {"team": {"type": "choice", "instructions": "'"$question"'", "criteria": {'"$teams"'}}}}'
done
