//! A client that openapi-python-client makes from /openapi.json.

use crate::support::{Gateway, in_repo, output_of, python};

#[test]
#[ignore = "needs the clients: run scripts/check-servers"]
fn the_real_client_keeps_each_models_defaults_and_takes_every_format() {
    let gateway = Gateway::start_with(|command, folder| {
        let demo = in_repo("models/demo.onnx");
        let config = format!("[[models]]\nname = 'private'\nfile = '{demo}'\ndefaults = {{ render = 'pixelate' }}");
        std::fs::write(folder.join("models.toml"), config).unwrap();
        command.args(["--model", &demo, "--config=models.toml"]);
    });
    let script = in_repo("tests/clients/generated_client.py");
    output_of(python().args(["--clients", &script, &gateway.url]).current_dir(gateway.path("")));
}
