// Forms that are made from a JSON Schema: a loop's input, and what a question asks for.

const field = (name, input, hint) =>
  h('label.field', h('span.label', name, hint && h('span.dim', ` · ${hint}`)), input);

// schemaForm asks for a value of a JSON Schema. The server validates it; json() only has to spell it.
function schemaForm(schema, wholeRequired = true) {
  if (!schema.properties) {
    const whole = schemaInput('input', {}, wholeRequired);
    return { el: field('Input', whole.el, wholeRequired ? 'JSON' : 'JSON · optional'), json: whole.json };
  }
  const inputs = Object.entries(schema.properties).map(([name, property]) => {
    const required = !!schema.required?.includes(name) && property.default === undefined;
    const input = schemaInput(name, property, required);
    return {
      name,
      ...input,
      el: field(
        name,
        input.el,
        [property.description, input.hint, !required && 'optional'].filter(Boolean).join(' · '),
      ),
    };
  });
  return {
    el: inputs.map(input => input.el),
    json: () =>
      `{${inputs.filter(input => input.json() !== '').map(input => `${JSON.stringify(input.name)}:${input.json()}`)}}`,
  };
}

// schemaInput gives a control, and its value as JSON or '' for none.
function schemaInput(name, schema, required) {
  const given = schema.default,
    choices = schema.enum ?? (schema.type === 'boolean' && [true, false]);
  if (choices) {
    const el = h(
      'select',
      { name, required },
      h('option', { value: '' }, 'Choose…'),
      choices.map(choice =>
        h(
          'option',
          { value: JSON.stringify(choice), selected: choice === given },
          typeof choice === 'string' ? choice : JSON.stringify(choice),
        ),
      ),
    );
    return { el, json: () => el.value };
  }
  if (schema.type === 'string') {
    const el = h('textarea', { name, required, rows: 1 }, given);
    const json = () => {
      if (required && !el.value.trim()) throw new Error(`${name} is blank, and is required`);
      return el.value || given ? JSON.stringify(el.value) : '';
    };
    return { el, json };
  }
  if (schema.type === 'array' && schema.items?.type === 'string') {
    const el = h('textarea', { name, rows: 2 }, given?.join('\n'));
    return {
      el,
      hint: 'one on each line',
      json: () => (el.value || required || given ? JSON.stringify(el.value.split('\n').filter(Boolean)) : ''),
    };
  }
  const numeric = schema.type === 'integer' || schema.type === 'number';
  const el = h('textarea.mono', { name, required, rows: numeric ? 1 : 3 }, JSON.stringify(given));
  const json = () => {
    const text = el.value.trim();
    try {
      if (text) JSON.parse(text);
    } catch {
      throw new Error(`${name} is not ${numeric ? 'a number' : 'JSON'}: ${text}`);
    }
    return text;
  };
  return { el, hint: numeric ? schema.type : 'JSON', json };
}
