"""Simulated, model-labelled texts for masking. `§` stands for the value that must go."""

SECRETS = ("mK7x9q2w8e1r5tZp4v", "Tr0ub4dor!3horse", "9f86d081884c7d659a2feaa0c55ad015")
NUMBERS = ("4155550134", "98765 43210")

NAMED_SECRETS = (
    *("<password>§</password>", "<api_key>§</api_key>", "<ns:Password>\n  §\n</ns:Password>"),
    *('<secret type="text">§</secret>', "<password><![CDATA[§]]></password>"),
    *("**Password:** §", "**API key**: `§`", "- *Passphrase*: §", "| Password | § |"),
    *('{"SecretAccessKey": "§"}', '{"privateKey": "§"}', '{"clientSecret":"§"}'),
    *('{"refreshToken": "§"}', '{"passwords": ["§"]}', '{"api_keys": ["old", "§"]}'),
    *('{"secrets": [\n  "§"\n]}', '{"password_2": "§"}', '{"X-Api-Key": "§"}'),
    *('{"credentials": "§"}', '{"signing_key": "§"}', '{"name": "password", "value": "§"}'),
    *("password: §", "db:\n  pass: §", "passwords:\n  - §\n  - other", "secret_key: '§'"),
    *("password: |\n  §", "DB_PASSWORD=§", 'export STRIPE_KEY="§"', "SMTP_PASS=§"),
    *("AccountKey=§;Suffix=x", "mysql --password §", "'password' => '§'", "?apikey=§&page=2"),
    *("密码：“§”", "密码是「§」", "**密码**：§", "【密钥】§", "登录密码为 §，请保密"),
    *('{"访问令牌": "§"}', "The password is §.", "Your new password is: §", "Passwort: §"),
    *("mot de passe : §", "パスワード：§", 'Client(api_key="§")', "Password (temporary): §"),
)
NAMED_NUMBERS = (
    *('{"phone_numbers": ["§"]}', "<phone>§</phone>", "**Phone:** §", '{"mobileNumber": "§"}'),
    *('{"phones": ["n/a", "§"]}', "| Telephone | § |", "phones:\n  - §", "电话：“§”", "Tel. §"),
    *('{"contactPhone2": "§"}', '{"cell": "§"}', "<passportNo>§</passportNo>", "SSN: §"),
)
ORDINARY = (
    *('{"automobile": 25000.00}', '{"smartphone": 1250000}', '{"credit_card": 12500.50}'),
    *('{"mobile": 0.6234567}', '{"jaccard": 0.6666667}', '{"lat": "+37.7749295"}'),
    *('{"created": 20260105100008}', '{"lng": "+122.4194155"}', '{"postcard": 1200000}'),
    *('{"phone": 12999.99}', '{"change": "+1250000.50"}', '{"hotel": 12345678}'),
    *('{"max_tokens": 4096}', '{"tokens": ["the", "cat"]}', '{"key": "customer_name"}'),
    *('{"primary_key": "order_id"}', '{"password_required": true}', '{"secretary": "Ms Lee"}'),
    *('{"password_policy": "strong"}', '{"pass": "yes"}', '{"keywords": ["a1", "b2"]}'),
    *('{"password": {"type": "string"}}', "Password: must be at least 8 characters"),
    *("**Key:** the main idea", "The secret is patience.", "<token>word</token>"),
    *('{"credentials": "PhD in physics"}', '{"phone_sales": 12500000}', '{"card": 2500000}'),
    *("37.7749295, -122.4194155", "+40.712776,-74.005974", "密码为空", "手机：3999元"),
)

SETS = {"Development": (NAMED_SECRETS, NAMED_NUMBERS, ORDINARY)}
