# The requests of a file as an lm-evaluation-harness task, each as one user turn.
task: requests
dataset_path: json
dataset_kwargs:
  data_files: {test: requests.jsonl}
test_split: test
output_type: generate_until
doc_to_text: "{% for message in messages %}{{ message.content }}\n\n{% endfor %}"
doc_to_target: "44."
generation_kwargs: {until: [], max_gen_toks: 1600}
metric_list:
  - {metric: exact_match, aggregation: mean, higher_is_better: true}
