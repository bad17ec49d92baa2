# Copy this file, and put in your own models and servers.
# Try it first with `--suite smoke-v1`. The same folder then extends to the suite below.
suite: quick-v1
mode: free-chat
sight: split          # each seat sees one foe, so talk has something to carry
sampling:             # for every player
  max_tokens: 2048
players:
  - name: Hosted model
    player: openai:MODEL@https://api.example.com/v1
    key_variable: EXAMPLE_API_KEY     # the name of the variable that holds the key
    concurrency: 8
    sampling:
      extra: {reasoning_effort: low}
  - name: Qwen3.5-9B
    player: openai:Qwen/Qwen3.5-9B@http://127.0.0.1:8000/v1
    sampling: {temperature: 0.7, thinking: false}
  - name: Qwen3.5-9B with hints
    player: openai:Qwen/Qwen3.5-9B@http://127.0.0.1:8000/v1
    sampling: {temperature: 0.7, thinking: false}
    style: {hints: damage}
    system: {text: Tell your partner what you see before you choose.}
  - bot:search
