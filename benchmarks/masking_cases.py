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
    *("<ClientSecret>§</ClientSecret>", '<add key="ApiKey" value="§" />', "<pwd>§</pwd>"),
    *("<td>Password</td><td>§</td>", "<b>Password:</b> §", "__Secret__: §", "`api_token` = `§`"),
    *("### Password\n§", "1. **Admin password** - §", '{"dbPasswd": "§"}', '{"APIKeys": ["§"]}'),
    *('{"encryptionKey": "§"}', '{"session_token": "§"}', '{"user.password": "§"}'),
    *('{"webhook_signing_secret": "§"}', '{"password": {"value": "§"}}', "{'tokens': ['§']}"),
    *('{"Ocp-Apim-Subscription-Key": "§"}', "spring.datasource.password=§", "PGPASSWORD=§ psql"),
    *("REDIS_AUTH=§", "set JWT_SECRET=§", "auth:\n  bearerToken: §", 'api-keys:\n- "§"'),
    *("Server=db;User Id=sa;Pwd=§;", "curl -u admin:§ localhost", "--api-key=§", "pw: §"),
    *('password := "§"', "Use the password § to sign in", "my passphrase was '§'"),
    *("WiFi密码：§", "口令：『§』", "<密码>§</密码>", '{"数据库密码": ["§"]}', "密码 §"),
    *("API密钥为“§”。", "비밀번호: §", "Contraseña: §", "Пароль: «§»"),
    *("<AccessToken>§</AccessToken>", "<entry name='password'>§</entry>", "> **Secret key:** §"),
    *("<li><strong>Password</strong>: §</li>", "* Root password → §", "| `DB_PASS` | `§` |"),
    *('{"adminPwd": "§"}', '{"oauthTokens": ["§"]}', '{"PrivateKeys": ["§"]}', "apiKey: `§`"),
    *('{"new-password-confirmation": "§"}', '{"masterKey":"§"}', '{"recovery_codes": ["§"]}'),
    *("MYSQL_ROOT_PASSWORD: §", "- name: API_KEY\n  value: §", "GITHUB_TOKEN='§'", "SALT=§"),
    *("[client]\npassword = §", "ENV APP_SECRET §", 'os.environ["OPENAI_API_KEY"] = "§"'),
    *("X-Auth-Token: §", "login(user, passwd='§')", "The API key has been set to §."),
    *("初始密码：【§】", "支付密码为：§", "私钥：‘§’", "账号：admin，密码：§。", "Senha: §"),
    *("Kennwort = §", "暗証番号：§"),
)
NAMED_NUMBERS = (
    *('{"phone_numbers": ["§"]}', "<phone>§</phone>", "**Phone:** §", '{"mobileNumber": "§"}'),
    *('{"phones": ["n/a", "§"]}', "| Telephone | § |", "phones:\n  - §", "电话：“§”", "Tel. §"),
    *('{"contactPhone2": "§"}', '{"cell": "§"}', "<passportNo>§</passportNo>", "SSN: §"),
    *("<MobilePhone>§</MobilePhone>", '{"telephoneNumbers": ["§"]}', "- **Fax**: §", "Ph: §"),
    *("home_phone = '§'", "Call me on §", '{"whatsApp": "§"}', "手机号码为§", '{"taxId": "§"}'),
    *("Phone number (work): §", '{"phone": {"number": "§"}}', "<联系电话>§</联系电话>"),
    *("<Tel>§</Tel>", '{"emergencyPhones": ["§"]}', "**Mobile No.:** §", "CONTACT_PHONE=§"),
    *('{"national_id": "§"}', "her phone number is §", "联系电话：「§」", "Mob: §"),
    *("driver_license: §", "<td>Fax</td><td>§</td>"),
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
    *('{"headphones": 1499000}', '{"mobile_users": 48213377}', '{"scorecard": 87654321}'),
    *('{"discard": 1234567890123}', '{"latitude": "+51.50735090"}', '{"delta": +10234567.8}'),
    *('{"revenue": 13800000000}', '{"updated_at": "20251231235959"}', '{"cell": "B12"}'),
    *('{"cells": 12345678}', '{"token_count": 1234567}', '{"next_page_token": null}'),
    *('{"sort_key": "created_at"}', '{"key": "PROJ-1234"}', '{"key": "reports/2026/q1.pdf"}'),
    *('{"passes": 12}', '{"boarding_pass": "economy"}', '{"compass": "north-east"}'),
    *('{"is_secret": false}', '{"pin": "left"}', '{"author": "R2D2-Industries-2020"}'),
    *("Forgot your password? Click here.", "The key is consistency.", "Secret: none"),
    *("Trade secrets: protected by law", "<password></password>", "密码是必填项", "电话：无"),
    *('{"order": 2026010512345678}', '{"mobile": 1234567.89}'),
    *('{"microphone": 2345678}', '{"wildcard": 123456789012}', '{"motel": 23456789}'),
    *('{"longitude": "+151.2092955"}', '{"price": 15999999999}', '{"ts": 20270102183000}'),
    *('{"monkey": "capuchin-2019-b"}', '{"total_tokens": 123456}', '{"foreign_key": "user_id"}'),
    *('{"cache_key": "user:1234:profile"}', '{"bypass": "route-66-north"}', '{"key": "C major"}'),
    *('{"password_length": 16}', '{"secret_santa": "Maria"}', '{"tax": 1234567.00}'),
    *("Reset the password before Friday.", "Key: 2026-01-05T10:00:00", "手机销量：12345678台"),
    *("The password is incorrect.", "请修改密码。"),
)

# Written once the rules were fixed. Change no rule to suit these: write new ones first.
HELD_OUT_SECRETS = (
    *("<input type='password' value='§'>", "<property name='db.password'>§</property>", "Pwd - §"),
    *("Your temporary password has been reset to §", "The client secret should be §", "PSK=§"),
    *('{"smtp": {"user": "bot", "pass": "§"}}', '{"licenseKey": "§"}', '{"passwordPlain": "§"}'),
    *(
        "| admin password | `§` |",
        "**Secret access key**\n\n§",
        "- [x] API token: §",
        "secret => §",
    ),
    *(
        'password = """§"""',
        "redis-cli -a §",
        "docker login -p §",
        "setPassword('§')",
        "cookie: sid=§",
    ),
    *(
        "您的新密码已重置为§",
        "密钥如下：§",
        "访问密钥（AK）：§",
        "管理员密码 —— §",
        "新しいパスワードは§です",
    ),
    *("Das Passwort lautet §", "Le mot de passe est §", "Hasło: §", "Şifre: §", "كلمة المرور: §"),
    *("AZURE_CLIENT_SECRET: '§'", "<key>Password</key><string>§</string>"),
)
HELD_OUT_NUMBERS = (
    *("<CellPhone>§</CellPhone>", '{"landline": "§"}', "Tel no.: §", "phone_home: §", "手机 §"),
    *(
        '{"passport": {"number": "§"}}',
        "携帯電話：§",
        "You can reach her at §",
        "| Mobile | § |",
        "Handy: §",
    ),
)
HELD_OUT_ORDINARY = (
    *(
        '{"has_password": true, "order": "a1b2c3d4e5f6a7"}',
        '{"password_changed": "2026-01-05T10:00:00Z"}',
    ),
    *(
        "The secret of iPhone15ProMax sales",
        "See the password guide at docs/v2/setup.html",
        '{"salt": "5g"}',
    ),
    *('{"driver": "nvidia-535.104.05"}', '{"backup": "snapshot-2026-01"}', '{"mob": "zombie"}'),
    *(
        "Passwords are hashed with SHA-256.",
        "密码长度至少为12位",
        '{"token_id": 50256}',
        "Secret Service 2024",
    ),
    *('{"keyboard": "MX-Keys-S-2023"}', '{"telescope": 12345678}', '{"recovery": "6-8 weeks"}'),
    *(
        "API key rotation is covered by ISO27001:2022",
        '{"passenger": "UA1234-17C-XY"}',
        '{"spin": "1/2"}',
    ),
    *('{"secrets_manager": "aws"}', '{"authority": "RFC9110-section5"}'),
)

SETS = {
    "Development": (NAMED_SECRETS, NAMED_NUMBERS, ORDINARY),
    "Held out": (HELD_OUT_SECRETS, HELD_OUT_NUMBERS, HELD_OUT_ORDINARY),
}
