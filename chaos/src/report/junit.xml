<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="brine chaos">
{%- for run in runs %}
  {%- set suite = run.scenario ~ ", seed " ~ run.seed %}
  {%- set statuses = run.promises | map(attribute="status") | list %}
  <testsuite name="{{ suite }}" time="{{ run.seconds | round(3) }}" tests="{{ statuses | length + 1 }}"
    failures="{{ statuses | select('eq', 'violated') | list | length }}"
    errors="{{ statuses | select('eq', 'undecided') | list | length + (1 if run.troubles else 0) }}"
    skipped="{{ statuses | select('eq', 'untested') | list | length }}">
    <testcase classname="{{ suite }}" name="The run reaches its end">
      {%- if run.troubles %}<error message="{{ run.troubles | join('; ') }}">Repeat: {{ run.repeat }}</error>{% endif -%}
    </testcase>
    {%- for promise in run.promises %}
    <testcase classname="{{ suite }}" name="{{ promise.promise }}">
      {%- if promise.status == "violated" -%}
      <failure message="{{ promise.violations[0].message }}">
        {%- for violation in promise.violations %}
At {{ violation.at | seconds }} s, {{ violation.message }}
          {%- for step in violation.proof %}
  {{ step.began | seconds }} to {{ step.ended | seconds }} s on {{ step.via }}: {{ step.asked }}: {{ step.answered }}
          {%- endfor %}
        {%- endfor %}
Repeat: {{ run.repeat }}</failure>
      {%- elif promise.status == "undecided" %}<error message="{{ promise.detail }}"/>
      {%- elif promise.status == "untested" %}<skipped message="{{ promise.detail }}"/>
      {%- endif -%}
    </testcase>
    {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
