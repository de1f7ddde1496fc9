package analyzer

// suspect is a regular expression for engines, which cannot run the detectors. It covers what any detector would
// hide, and more. It is read with letter case ignored and a dot that matches a line break, and it has look-arounds.
const suspect = suspectAddress + `|` + suspectNumber + `|` + suspectSetting + `|` + suspectKey

const (
	// suspectAddress is an e-mail address, a password in a URL, or a word that a URL has escaped.
	inAddress      = `[^\s'"(),;<>]`
	suspectAddress = `(?<!` + inAddress + `)(?:\w+'+)?` + inAddress + `+(?:@|%40|\\[u]0040|\uff20)` + inAddress + `*[.\uff0e]` +
		inAddress + `+|://[^\s/]*:[^\s/]*@|(?<!` + inAddress + `)` + inAddress + `*%2[0589]` + inAddress + `+`
	// suspectNumber is seven digits or more that start no date, or an IBAN.
	suspectNumber = `(?<![\d_])(?<!\d[.-])(?!(?:[12]\d{3}|0000)-[01]\d-[0-3]\d(?![\d-]))[+(]*` + digit + `(?:` + betweenDigits + `{0,3}` +
		digit + `){6,}(?:\s*(?:x|ext\.?)\s*\d+)?|(?<![a-z])[a-z]{2}\d\d(?:` + betweenDigits + `?[a-z\d]){11,}`
	digit          = `[\d\uff10-\uff19]`
	betweenDigits  = `[\s()./\u00a0\u2009-\u2015\u202f\u2212\uff0d-]`
	suspectSetting = `(?:passw(?:or)?d|pwd|passphrase|secret|token|authorization|` +
		`(?:api|access|secret|private|account|auth|signing|encryption)[ _-]*key)[\\"' ]{0,3}(?:=|:(?!:)|;s:)[^\n]*`
	suspectKey = `-----BEGIN.*|(?:(?<![a-z])(?:[sr]k|whsec|gh[a-z]|github|shp[a-z]+|dop|dckr|npm|hf|gsk|gl[a-z]+|xox[a-z]|xapp|` +
		`gocspx|pypi|xkeysib|age)[_-]|Bearer |SG\.|AIza|A[KS]IA|eyJ|\$[\w-]+\$|pbkdf2|[sb]crypt|argon2|scram-|hooks\.slack)` +
		`[\w$./+=,:~-]{16,}`
)
