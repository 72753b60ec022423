// For the flame graph page. tools/install-node-tools installs what this requires.
const css = require('@eslint/css').default;
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
	{
		files: ['**/*.js'],
		languageOptions: { ecmaVersion: 2023, globals: globals.browser },
		rules: {
			...js.configs.recommended.rules,
			'eqeqeq': 'error',
			'indent': ['error', 'tab'],
			'max-len': ['error', { code: 120, tabWidth: 4 }],
			'no-var': 'error',
			'prefer-const': 'error',
			'quotes': ['error', 'single'],
			'semi': 'error',
			// Names from a recording must stay text.
			'no-restricted-properties': ['error',
				...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property }))],
		},
	},
	{
		files: ['**/*.css'],
		language: 'css/css',
		plugins: { css },
		rules: {
			...css.configs.recommended.rules,
			'css/use-baseline': ['error', { available: 'newly' }],
			'css/no-invalid-properties': ['error', { allowUnknownVariables: true }],
		},
	},
];
